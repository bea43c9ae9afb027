#include "ip-network.h"

#include "mobility/trajectory-mobility-model.h"

#include "ns3/arp-cache.h"
#include "ns3/ipv4-interface.h"
#include "ns3/ipv4-l3-protocol.h"
#include "ns3/ipv4-static-routing.h"
#include "ns3/wifi-net-device.h"

#include <set>

namespace hyperprism
{
using namespace ns3;

namespace
{
/// The interface after the loopback.
constexpr int RADIO_INTERFACE = 1;
/// A link with fewer dB to spare counts as three hops.
constexpr double LINK_MARGIN = 1.5;
} // namespace

// Ipv4AddressHelper would add a queue discipline.
IpNetwork::IpNetwork(WifiNetwork& wifi, int server)
    : m_wifi(wifi),
      m_server(server)
{
    wifi.SilenceAbsentDevices();
    for (int device = 0; device < wifi.block.devices; ++device)
    {
        auto ip = wifi.stations[device].node->GetObject<Ipv4L3Protocol>();
        ip->AddInterface(wifi.radios[device].device);
        ip->AddAddress(RADIO_INTERFACE, Ipv4InterfaceAddress(AddressOf(device), Ipv4Mask("255.255.0.0")));
        ip->SetUp(RADIO_INTERFACE);
        // ARP holds three packets, and gives a neighbour up for 100 s.
        Ptr<ArpCache> arp = ip->GetInterface(RADIO_INTERFACE)->GetArpCache();
        for (int other = 0; other < wifi.block.devices; ++other)
        {
            ArpCache::Entry* entry = arp->Add(AddressOf(other));
            entry->SetMacAddress(wifi.radios[other].device->GetAddress());
            entry->MarkPermanent();
        }
    }
}

void IpNetwork::ComputeRoutes(double everySeconds)
{
    std::vector<Ptr<Ipv4StaticRouting>> tables;
    for (int device = 0; device < m_wifi.block.devices; ++device)
    {
        auto protocol = m_wifi.stations[device].node->GetObject<Ipv4>()->GetRoutingProtocol();
        tables.push_back(DynamicCast<Ipv4StaticRouting>(protocol));
        while (tables.back()->GetNRoutes())
        {
            tables.back()->RemoveRoute(0);
        }
    }
    std::vector<int> nextHops = NextHops();
    for (int device = 0; device < m_wifi.block.devices; ++device)
    {
        if (nextHops[device] >= 0)
        {
            tables[device]->AddHostRouteTo(AddressOf(m_server), AddressOf(nextHops[device]), RADIO_INTERFACE);
        }
        for (int hop = device; nextHops[hop] >= 0; hop = nextHops[hop])
        {
            tables[nextHops[hop]]->AddHostRouteTo(AddressOf(device), AddressOf(hop), RADIO_INTERFACE);
        }
    }
    Simulator::Schedule(Seconds(everySeconds), &IpNetwork::ComputeRoutes, this, everySeconds);
}

std::vector<int> IpNetwork::NextHops() const
{
    int devices = m_wifi.block.devices;
    std::vector<int> nextHops(devices, -1);
    std::vector<double> costs(devices, INFINITY);
    std::vector<bool> open(m_wifi.stations.size());
    for (int device = 0; device < devices; ++device)
    {
        open[device] = m_wifi.stations[device].path->IsPresentNow();
    }
    std::set<std::pair<double, int>> reached; // by cost
    if (open[m_server])
    {
        reached.emplace(costs[m_server] = 0, m_server);
    }
    while (!reached.empty())
    {
        int from = reached.extract(reached.begin()).value().second;
        open[from] = false;
        for (int to : m_wifi.Near(from, m_wifi.clock.Now()))
        {
            if (!open[to])
            {
                continue;
            }
            double spare = m_wifi.WeakerRxPower(from, to) - m_wifi.block.threshold;
            // Among paths of equal length, the one with the stronger links wins.
            double cost = costs[from] + (spare < LINK_MARGIN ? 3 : 1) + 0.01 / (1 + spare);
            if (spare >= 0 && cost < costs[to])
            {
                reached.erase({costs[to], to});
                reached.emplace(costs[to] = cost, to);
                nextHops[to] = from;
            }
        }
    }
    return nextHops;
}

Ipv4Address IpNetwork::AddressOf(int device)
{
    return Ipv4Address((10 << 24) + 1 + device);
}

} // namespace hyperprism
