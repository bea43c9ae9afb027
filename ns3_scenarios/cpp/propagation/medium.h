#pragma once

#include "mobility/run-clock.h"
#include "records.h"

#include "ns3/node-container.h"

#include <cmath>
#include <map>
#include <memory>
#include <span>
#include <vector>

// Python reads this header, and every header that it includes adds to the start of each run.
namespace ns3
{
class ConstantSpeedPropagationDelayModel;
class PropagationLossModel;
} // namespace ns3

namespace hyperprism
{

class Buildings;
class NeighbourGrid;
class TrajectoryMobilityModel;

/// A device or a background sender.
struct Station
{
    ns3::Ptr<TrajectoryMobilityModel> path;
    ns3::Ptr<ns3::Node> node;
    Tuning tuning;                      // as it was set up
    std::map<double, Tuning> retunings; // by the time from which each holds
};

/// The stations and the gain between any two, whatever technology sends over it. It notes who is in range of whom.
class Medium
{
  public:
    // Python makes these calls in this order, before it sets up the technology. ns-3 numbers its random streams as they
    // are created, so another order would give other results.

    explicit Medium(const Block& block);
    virtual ~Medium();
    void SetBuildings(const Wall* walls, int count, double wallLoss, double indoorLoss);
    /// `pathLoss` is null for a model of ours, and `fading` is null unless ns-3 draws it for each frame.
    void SetLoss(ns3::ObjectFactory* pathLoss,
                 ns3::ObjectFactory* fading,
                 const Propagation& propagation,
                 const LossPoint* table,
                 int points);
    ns3::NodeContainer AddStations(const StationSetup* setups, int count, const Leg* legs, const Span* spans);

    /// The device is absent from this time on.
    void SwitchOff(int device, double time);

    /// These legs replace the device's path from now on, when the first one starts.
    void ChangeCourse(int device, std::span<const Leg> legs);

    /// The device has this tuning from now on, which is at this time.
    void Retune(int device, double time, const Tuning& tuning);

    /// From now on, follow signals for as far as this tuning carries them. The result is whether that is farther.
    bool ExtendReach(const Tuning& tuning);

    /// The tuning of the station's links, and of the frames that are not those of a message.
    const Tuning& TuningOf(int station) const;

    double Reach() const
    {
        return m_reach;
    }

    /// The power in dBm without fading. Asking for it draws nothing from the channel's random streams.
    /// Under the floor it is only some power under the floor.
    double MeanRxPower(int sender, int receiver, const Tuning& tuning, double floor = -INFINITY) const;

    double MeanRxPower(int sender, int receiver) const
    {
        return MeanRxPower(sender, receiver, TuningOf(sender));
    }

    bool IsInRange(int sender, int receiver, const Tuning& tuning) const
    {
        return MeanRxPower(sender, receiver, tuning, tuning.threshold) >= tuning.threshold;
    }

    /// The lower mean power of a link's two directions.
    double WeakerRxPower(int one, int other) const;

    /// In ascending order, at least the stations within reach of this one from now until then, itself among them.
    const std::vector<int>& Near(int station, double until);

    const Block block;
    RunClock clock;
    std::vector<Station> stations;            // the devices come first
    ns3::Ptr<ns3::PropagationLossModel> loss; // the whole chain, which gives a frame's power
    ns3::Ptr<ns3::ConstantSpeedPropagationDelayModel> delay;
    Rows<Link> links;
    Rows<LinkChange> linkChanges;

  protected:
    /// Note who is in range as each round ends.
    void ScheduleProbes();

    /// Fill the tables with these rounds, which follow those of the last call.
    void CollectLinks(int firstRound, int lastRound);

    /// Let nothing get to or from a device while it is absent.
    void AddAbsenceLoss();

    /// The models of `loss`, in order.
    std::vector<ns3::Ptr<ns3::PropagationLossModel>> GetChain() const;

    /// A user has changed `loss`. There is no second copy of those models, and they may be random.
    void ProbeWholeChain(int draws);

    double m_txGain = 0, m_rxGain = 0; // the same at every station
    double m_floor = -INFINITY;        // under it, `loss` may give any power that is under it

  private:
    void ProbeLinks(int round);

    /// Add the times in one round at which a pair of devices came into range of each other or left it.
    void TraceLinks(int64_t round);

    double m_reach, m_linkReach, m_linkStep; // the block's, adjusted to all tunings so far
    std::unique_ptr<NeighbourGrid> m_grid;
    std::unique_ptr<Buildings> m_buildings;
    ns3::Ptr<ns3::PropagationLossModel> m_meanLoss; // a second copy, without the fading and the buildings
    bool m_probesWholeChain = false;
    int m_probeDraws = 1;
    std::vector<Link> m_links, m_collectedLinks;
    std::vector<LinkChange> m_linkChanges;
};

} // namespace hyperprism
