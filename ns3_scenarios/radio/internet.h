// IP on the radios: addresses, devices that fall silent while absent, and routes computed from positions.
#pragma once
#pragma clang fp contract(off) // as in legs.h

#include "medium.h"

#include "ns3/arp-cache.h"
#include "ns3/ipv4-interface.h"
#include "ns3/ipv4-l3-protocol.h"
#include "ns3/ipv4-static-routing.h"

namespace hyperprism
{
using namespace ns3;

// ns-3 knows nothing of absence, and a device that has left would go on routing. A warm-up before the run's start sees
// the devices that are there at the start.
class Absence : public PropagationLossModel
{
  public:
    Ptr<PropagationLossModel> model;

    static bool Present(const MobilityModel* device)
    {
        auto path = static_cast<const Legs*>(device);
        double now = std::max(0.0, path->Now());
        return path->Present(now, now);
    }

  private:
    double DoCalcRxPower(double power, Ptr<MobilityModel> a, Ptr<MobilityModel> b) const override
    {
        return Present(PeekPointer(a)) && Present(PeekPointer(b)) ? model->CalcRxPower(power, a, b) : -1000;
    }

    int64_t DoAssignStreams(int64_t stream) override
    {
        return model->AssignStreams(stream);
    }
};

class Internet : public Medium
{
  public:
    int server = 0;

    using Medium::Medium;

    // Call once the devices have an IP stack. Ipv4AddressHelper would add a queue discipline.
    void Address()
    {
        auto absence = CreateObject<Absence>();
        absence->model = m_loss;
        DynamicCast<YansWifiChannel>(m_stations[0].phy->GetChannel())->SetPropagationLossModel(absence);
        for (int device = 0; device < m_devices; ++device)
        {
            auto ip = m_stations[device].node->GetObject<Ipv4L3Protocol>();
            ip->AddInterface(m_stations[device].device);
            ip->AddAddress(RADIO, Ipv4InterfaceAddress(AddressOf(device), Ipv4Mask("255.255.0.0")));
            ip->SetUp(RADIO);
            // ARP holds three packets, and gives a neighbour up for 100 s.
            for (int other = 0; other < m_devices; ++other)
            {
                auto entry = ip->GetInterface(RADIO)->GetArpCache()->Add(AddressOf(other));
                entry->SetMacAddress(m_stations[other].device->GetAddress());
                entry->MarkPermanent();
            }
        }
    }

    // From now on, give the devices' static routing tables the best paths to and from the server every so often.
    void ComputeRoutes(double seconds)
    {
        std::vector<Ptr<Ipv4StaticRouting>> tables;
        for (int device = 0; device < m_devices; ++device)
        {
            tables.push_back(DynamicCast<Ipv4StaticRouting>(m_stations[device].node->GetObject<Ipv4>()->GetRoutingProtocol()));
            while (tables.back()->GetNRoutes())
            {
                tables.back()->RemoveRoute(0);
            }
        }
        auto parents = Tree();
        for (int device = 0; device < m_devices; ++device)
        {
            if (parents[device] >= 0)
            {
                tables[device]->AddHostRouteTo(AddressOf(server), AddressOf(parents[device]), RADIO);
            }
            for (int hop = device; parents[hop] >= 0; hop = parents[hop])
            {
                tables[parents[hop]]->AddHostRouteTo(AddressOf(device), AddressOf(hop), RADIO);
            }
        }
        Simulator::Schedule(Seconds(seconds), &Internet::ComputeRoutes, this, seconds);
    }

  protected:
    static constexpr int RADIO = 1; // the interface after the loopback

    static Ipv4Address AddressOf(int device)
    {
        return Ipv4Address((10 << 24) + 1 + device);
    }

    bool Present(int device) const
    {
        return Absence::Present(PeekPointer(m_stations[device].path));
    }

    // Each device's next hop to the server, or -1. A link near the edge of the range counts as three.
    std::vector<int> Tree() const
    {
        constexpr double MARGIN_DB = 1.5;
        std::vector<int> parents(m_devices, -1);
        std::vector<double> costs(m_devices, INFINITY);
        std::vector<int> open;
        for (int device = 0; device < m_devices; ++device)
        {
            if (Present(device))
            {
                open.push_back(device);
            }
        }
        costs[server] = 0;
        while (!open.empty())
        {
            auto nearest = std::min_element(open.begin(), open.end(), [&](int a, int b) { return costs[a] < costs[b]; });
            int from = *nearest;
            if (costs[from] == INFINITY)
            {
                break;
            }
            open.erase(nearest);
            for (int to : open)
            {
                double spare = std::min(MeanPower(from, to), MeanPower(to, from)) - threshold;
                // Among paths of equal length, the one with the stronger links wins.
                double cost = costs[from] + (spare < MARGIN_DB ? 3 : 1) + 0.01 / (1 + spare);
                if (spare >= 0 && cost < costs[to])
                {
                    costs[to] = cost, parents[to] = from;
                }
            }
        }
        return parents;
    }
};

} // namespace hyperprism
