#pragma once

#include "traffic/technology.h"

namespace hyperprism
{

class ResourcePool;
class Sensing;
class SidelinkMac;
class SidelinkPhy;
struct SidelinkFrame;
struct Signal;

/// LTE-V2X mode 4 or NR-V2X mode 2 on the medium, at the level of slots and subchannels. ns-3 has no sidelink, so it
/// gives only the clock and the propagation.
class SidelinkNetwork final : public Technology
{
  public:
    explicit SidelinkNetwork(const Block& block);
    ~SidelinkNetwork() override;

    /// Call this once the medium is set up.
    void Configure(const SidelinkSetup& setup,
                   const BlockFormat* formats,
                   int formatCount,
                   const ErrorPoint* errors,
                   int errorCount);

    /// From now on, note each choice of a resource in `selections`.
    void TraceSelections();

    void Run() override;
    void Send(int sender,
              int destination,
              ns3::Ptr<ns3::Packet> packet,
              const Tuning& tuning,
              int64_t deadline) override;
    void Acknowledge(int receiver, int sender, uint64_t packet, int64_t deadline) override;
    void Flush(int sender) override;
    void Withdraw(int sender, size_t count, const std::function<bool(uint64_t)>& isChosen) override;

    bool NeedsListeners() const override
    {
        return false;
    }

    Rows<ResourceSelection> selections;

  private:
    void DoConnect() override;
    void SendBeacon(int station);
    void Enqueue(int station, const SidelinkFrame& frame);
    void Wake(int station);
    void StartSlot(int64_t slot);
    void EndSlot(int64_t slot);

    std::unique_ptr<ResourcePool> m_pool;
    std::unique_ptr<Sensing> m_sensing;
    std::unique_ptr<SidelinkPhy> m_phy;
    std::vector<std::unique_ptr<SidelinkMac>> m_macs; // by station
    std::map<int64_t, std::vector<int>> m_waking;     // by slot, the stations that may act in it
    std::unique_ptr<std::vector<Signal>> m_signals;   // those on the air
    std::vector<ResourceSelection> m_selections;
};

} // namespace hyperprism
