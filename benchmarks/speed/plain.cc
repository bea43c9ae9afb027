// The program that a researcher would write for the same radio workload: one process, ns-3's helpers, no bookkeeping
// beyond counting whole messages.
//
// Input: devices, seconds and a message's bytes; then lines "w DEVICE TIME X Y" (a waypoint) and "m DEVICE TIME" (a message).
// Output: the density.
#include "ns3/core-module.h"
#include "ns3/mobility-module.h"
#include "ns3/network-module.h"
#include "ns3/wifi-module.h"

#include <iostream>
#include <map>

using namespace ns3;

constexpr int FRAME_BYTES = 2250, HEADER_BYTES = 12;
int messageBytes, frames;
std::vector<std::map<uint32_t, int>> framesHeard;
uint32_t messages = 0, deliveries = 0;

void
Send(Ptr<NetDevice> device)
{
    uint32_t message = messages++;
    for (int frame = 0; frame < frames; ++frame)
    {
        auto packet = Create<Packet>(reinterpret_cast<uint8_t*>(&message), sizeof message);
        packet->AddPaddingAtEnd(std::min(FRAME_BYTES, messageBytes - frame * FRAME_BYTES) + HEADER_BYTES - sizeof message);
        device->Send(packet, device->GetBroadcast(), 0x88b5);
    }
}

bool
Receive(Ptr<NetDevice> device, Ptr<const Packet> packet, uint16_t, const Address&)
{
    uint32_t message;
    packet->CopyData(reinterpret_cast<uint8_t*>(&message), sizeof message);
    deliveries += ++framesHeard[device->GetNode()->GetId()][message] == frames;
    return true;
}

int
main()
{
    int count;
    double seconds;
    std::cin >> count >> seconds >> messageBytes;
    frames = (messageBytes + FRAME_BYTES - 1) / FRAME_BYTES;
    NodeContainer nodes(count);
    framesHeard.resize(count);
    MobilityHelper mobility;
    mobility.SetMobilityModel("ns3::WaypointMobilityModel", "LazyNotify", BooleanValue(true));
    mobility.Install(nodes);

    WifiHelper wifi;
    wifi.SetStandard(WIFI_STANDARD_80211a);
    wifi.SetRemoteStationManager("ns3::ConstantRateWifiManager", "NonUnicastMode", StringValue("OfdmRate24Mbps"));
    YansWifiPhyHelper phy;
    phy.SetChannel(YansWifiChannelHelper::Default().Create());
    WifiMacHelper mac;
    mac.SetType("ns3::AdhocWifiMac");
    NetDeviceContainer devices = wifi.Install(phy, mac, nodes);
    for (int device = 0; device < count; ++device)
    {
        devices.Get(device)->SetReceiveCallback(MakeCallback(&Receive));
    }

    char kind;
    int device;
    double time, x, y;
    while (std::cin >> kind >> device >> time)
    {
        if (kind == 'w' && std::cin >> x >> y)
        {
            nodes.Get(device)->GetObject<WaypointMobilityModel>()->AddWaypoint({Seconds(time), {x, y, 0}});
        }
        else
        {
            Simulator::Schedule(Seconds(time), &Send, devices.Get(device));
        }
    }
    Simulator::Stop(Seconds(seconds));
    Simulator::Run();
    Simulator::Destroy();
    std::cout << double(deliveries) / messages / (count - 1) << std::endl;
}
