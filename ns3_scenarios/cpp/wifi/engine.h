// An engine carries each frame from its sender to the other radios. There are two, with the same results.
#pragma once

#include <cstdint>
#include <vector>

namespace ns3
{
class WifiPsdu;
}

namespace hyperprism
{

class WifiNetwork;

/// Is told what the devices send. Times are ns-3's, in nanoseconds.
class TransmissionObserver
{
  public:
    virtual ~TransmissionObserver() = default;
    virtual void NotifyTransmission(int sender, const ns3::WifiPsdu& psdu, int64_t duration) = 0;
};

/// Is told what reaches the devices, and takes the place of the layers above the MAC. `packet` is a packet's uid.
class ReceptionObserver
{
  public:
    virtual ~ReceptionObserver() = default;

    /// A signal above the radio's sensitivity has begun, with this power in dBm.
    virtual void NotifySignal(int receiver, uint64_t packet, double power, int64_t start, int64_t end) = 0;

    /// The MAC has handed a frame up.
    virtual void NotifyFrame(int receiver, uint64_t packet, int64_t now) = 0;
};

class Engine
{
  public:
    virtual ~Engine() = default;

    virtual void Connect(WifiNetwork& network, TransmissionObserver& transmissions, ReceptionObserver* receptions) = 0;

    /// Simulate until ns-3 is stopped. Another call goes on from there.
    virtual void Run() = 0;

    /// From now on, what this station sends reaches only these others, which are in ascending order. Until the first
    /// call it reaches all.
    virtual void SetListeners(int sender, const std::vector<int>& listeners) = 0;
};

/// ns-3 as it is shipped.
Engine* NewStockEngine();

/// ns-3's MAC and transmitter with a faster receiver: see parked/parked-engine.cc.
Engine* NewParkedEngine();

} // namespace hyperprism
