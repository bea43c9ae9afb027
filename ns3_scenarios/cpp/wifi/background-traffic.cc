#include "background-traffic.h"

#include "wifi-network.h"

#include "ns3/random-variable-stream.h"
#include "ns3/wifi-mac-queue.h"
#include "ns3/wifi-net-device.h"

namespace hyperprism
{
using namespace ns3;

namespace
{

/// An overloaded sender drops what does not fit in a queue of ns-3's usual size.
constexpr uint32_t BACKGROUND_QUEUE_FRAMES = 500;

void SendBackgroundFrame(const Station* station, Ptr<ExponentialRandomVariable> gaps, double rate, int bytes)
{
    if (Simulator::Now().IsStrictlyPositive() && station->queue->GetNPackets() < BACKGROUND_QUEUE_FRAMES)
    {
        station->device->Send(Create<Packet>(bytes), station->device->GetBroadcast(), EXPERIMENTAL_ETHERTYPE);
    }
    Simulator::Schedule(Seconds(gaps->GetValue(1 / rate, 0)), &SendBackgroundFrame, station, gaps, rate, bytes);
}

} // namespace

void StartBackgroundTraffic(const Station& station, double framesPerSecond, int frameBytes)
{
    SendBackgroundFrame(&station, CreateObject<ExponentialRandomVariable>(), framesPerSecond, frameBytes);
}

} // namespace hyperprism
