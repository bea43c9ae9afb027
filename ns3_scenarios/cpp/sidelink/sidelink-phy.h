#pragma once

#include "block-errors.h"
#include "propagation/frame-powers.h"
#include "sidelink-mac.h"
#include "traffic/technology.h"

namespace hyperprism
{

/// Brings the signals of one slot to the stations, and decides what each of them measures and decodes.
class SidelinkPhy
{
  public:
    SidelinkPhy(Technology& network, ResourcePool& pool, Sensing& sensing, std::span<const ErrorPoint> errors);

    /// Whether the station is present throughout the slot.
    bool IsPresent(int station, int64_t slot);

    /// Call this as the signals end.
    void Receive(int64_t slot, std::vector<Signal>& signals, ReceptionObserver& observer);

  private:
    struct Arrival
    {
        int station;
        float dbm, milliwatts;
    };

    /// A block at one receiver, with the linear SINRs of its transmissions added up, as in Chase combining.
    struct SoftBuffer
    {
        double sinr = 0, snr = 0;
        bool isDecoded = false;
    };

    void Propagate(const Signal& signal, std::vector<Arrival>& arrivals);
    double Weakest(const BlockFormat& format) const;
    void Decode(Signal& signal, const std::vector<Arrival>& arrivals, ReceptionObserver& observer);
    void Measure(int64_t slot, std::vector<Signal>& signals);

    Technology& m_network;
    ResourcePool& m_pool;
    Sensing& m_sensing;
    BlockErrors m_errors;
    FramePowers m_framePowers;
    std::vector<std::vector<SoftBuffer>> m_buffers; // by sender, then by receiver
    std::vector<Arrival> m_audible;                 // room for those of one signal

    // The rest is about the latest slot.
    int64_t m_slot = -1;
    std::vector<char> m_isPresent, m_isSending, m_isReceiving; // by station
    std::vector<double> m_powers;                              // by station and subchannel, in mW
    std::vector<std::vector<Arrival>> m_arrivals; // by signal, those that could be decoded on a quiet channel
};

} // namespace hyperprism
