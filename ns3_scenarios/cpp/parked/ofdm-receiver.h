#pragma once

#include "interference-timeline.h"
#include "parked-mac.h"
#include "step-queue.h"

#include "ns3/wifi-ppdu.h"

namespace hyperprism
{

/// The thresholds of a PHY, which are the same at every station.
struct ReceiverSettings
{
    /// The PPDU is any that is sent on the PHY's channel.
    ReceiverSettings(ns3::WifiPhy& phy, ns3::Ptr<const ns3::WifiPpdu> ppdu);

    double megahertz;
    double noiseWatts;
    double ccaSignalWatts; // from here the medium is busy, if the radio knows that a frame is on it
    double ccaEnergyWatts; // from here it is busy in any case
    double detectionDbm, detectionSinr;
    int64_t detectionDuration;
};

/// The receive path of ns-3's PHY for 802.11a, g and p, with the same decisions from the same random draws. Its
/// functions have the names of those in ns-3's PhyEntity that they stand for.
///
/// A frame is a candidate for 4 microseconds. If it is then the strongest one, and strong enough, the radio locks on to
/// it. Its header and its payload each pass or fail by one draw. Every other frame only interferes.
class OfdmReceiver
{
  public:
    OfdmReceiver(int station,
                 WifiNetwork& network,
                 const ReceiverSettings& settings,
                 StepQueue& steps,
                 ReceptionObserver* observer);

    void Process(Step::Kind kind, const Step& step);

    /// Take a frame's steps from its arrival to the end of its header at once. Nothing else may happen meanwhile.
    void ReceiveUpToPayload(int64_t now, const Frame& frame, double dbm);

    bool IsParked() const
    {
        return m_mac.IsParked();
    }

    /// The radio gives up whatever it receives in order to send.
    void StartTx(int64_t now, const Frame& frame);

  private:
    void StartReceivePreamble(int64_t now, const Frame& frame, double dbm);
    void EndPreambleDetectionPeriod(int64_t now, const Frame* frame);
    void EndReceivePreamble(int64_t now);
    void EndReceiveHeader(int64_t now);
    void EndReceivePayload(int64_t now);
    void TxDone(int64_t now);

    void ScheduleNext(Step::Kind kind, int64_t time, const Frame* frame);
    bool IsPreambleDetected(const Signal& signal, int64_t now) const;
    bool Survives(int64_t from, int64_t until, const ChunkSuccessRate& chunk);
    void Deliver(const Signal& signal, int64_t now);
    void Drop(const Signal& signal, int64_t now);
    void SwitchMaybeToCcaBusy(int64_t now, bool frameIsKnown);
    void NotifyCcaBusy(int64_t now, int64_t until);
    void NotifyBusy(int64_t now, int64_t until);
    void AddRxTime(double seconds);

    int m_station;
    WifiNetwork& m_network;
    const ReceiverSettings& m_settings;
    StepQueue& m_steps;
    ReceptionObserver* m_observer; // null if the traffic has layers above the MAC
    bool m_isDevice;
    PhyInternals m_phy;
    ParkedMac m_mac;
    InterferenceTimeline m_timeline;
    std::vector<Signal> m_candidates;
    Signal m_locked; // it has no frame while the radio is locked on none
    int64_t m_txEnd = 0, m_rxStart = 0, m_rxEnd = 0, m_ccaEnd = 0;
    uint64_t m_skippedDraws = 0;
    bool m_undisturbed = false; // whether it is within ReceiveUpToPayload
    int64_t m_next = 0;         // then the time of the frame's next step, or 0
};

} // namespace hyperprism
