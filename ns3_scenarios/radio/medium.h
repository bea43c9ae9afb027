// The radios on their channel, whatever they carry: who is in range, background senders, and time on the air.
// Times in and out are the run's, in seconds. Tables are flat vectors of doubles.
#pragma once
#pragma clang fp contract(off) // as in legs.h

#include "legs.h"

#include "ns3/node.h"
#include "ns3/object-factory.h"
#include "ns3/propagation-delay-model.h"
#include "ns3/random-variable-stream.h"
#include "ns3/wifi-mac-queue.h"
#include "ns3/wifi-mac.h"
#include "ns3/wifi-net-device.h"
#include "ns3/wifi-psdu.h"
#include "ns3/wifi-remote-station-manager.h"
#include "ns3/yans-wifi-channel.h"
#include "ns3/yans-wifi-phy.h"

#include <map>

namespace hyperprism
{
using namespace ns3;

class Medium
{
  public:
    // Set before the run.
    double threshold = 0; // dBm from which a lone frame gets through: the edge of "in range"
    int foreignLoss = 0;  // whether the user named the loss model by its TypeId
    int probeDraws = 1;   // how many values of the loss model make a mean

    // Filled by the run.
    std::vector<double> links;  // round, sender, receiver, power
    std::vector<double> radios; // for each round and device: seconds sending, receiving, present

    Medium(double origin, double period, int firstRound, int rounds)
        : m_origin(origin),
          m_period(period),
          m_firstRound(firstRound),
          m_rounds(rounds)
    {
    }

    virtual ~Medium() = default;

    // The probe is a second copy without the fading, so that asking for a link's power draws nothing from the channel.
    void SetLoss(ObjectFactory& loss, ObjectFactory* fading, double sigma, double distance, uint64_t seed)
    {
        for (auto chain : {&m_loss, &m_probe})
        {
            auto last = *chain = loss.Create<PropagationLossModel>();
            if (foreignLoss)
            {
                auto guard = CreateObject<NoLossInOnePlace>();
                guard->model = last;
                last = *chain = guard;
            }
            if (sigma > 0)
            {
                auto shadowing = CreateObject<Shadowing>();
                shadowing->sigma = sigma, shadowing->distance = distance, shadowing->seed = seed;
                last->SetNext(shadowing);
                last = shadowing;
            }
            if (fading && chain == &m_loss)
            {
                last->SetNext(fading->Create<PropagationLossModel>());
            }
        }
        m_delay = CreateObject<ConstantSpeedPropagationDelayModel>();
    }

    Ptr<YansWifiChannel> NewChannel()
    {
        auto channel = CreateObject<YansWifiChannel>();
        channel->SetPropagationLossModel(m_loss);
        channel->SetPropagationDelayModel(m_delay);
        return channel;
    }

    Ptr<Node> NewNode(const double* legs, int legCount, const double* spans, int spanCount)
    {
        auto path = CreateObject<Legs>();
        path->device = m_stations.size();
        path->origin = m_origin;
        path->legs.assign((const Legs::Leg*)legs, (const Legs::Leg*)legs + legCount);
        path->spans.assign((const Legs::Span*)spans, (const Legs::Span*)spans + spanCount);
        m_stations.push_back({path, CreateObject<Node>()});
        m_stations.back().node->AggregateObject(path);
        return m_stations.back().node;
    }

    // Call once the node has its Wi-Fi device. Devices come first, then background senders with their frames a second.
    void Attach(int index, double txPower, double backgroundRate, int backgroundBytes)
    {
        Station& station = m_stations[index];
        station.device = DynamicCast<WifiNetDevice>(station.node->GetDevice(0));
        station.phy = DynamicCast<YansWifiPhy>(station.device->GetPhy());
        station.phy->SetTxPowerStart(txPower);
        station.phy->SetTxPowerEnd(txPower);
        auto mac = station.device->GetMac();
        station.queue = mac->GetTxopQueue(mac->GetQosSupported() ? AC_BE : AC_BE_NQOS);
        if (backgroundRate > 0)
        {
            Chatter(this, index, CreateObject<ExponentialRandomVariable>(), backgroundRate, backgroundBytes);
            return;
        }
        m_devices = index + 1;
        m_byAddress[mac->GetAddress()] = index;
        station.phy->GetState()->TraceConnectWithoutContext("State", MakeBoundCallback(&Spent, this, index));
        Listen(index);
    }

    // On 802.11ac and ax, ns-3 agrees on block acknowledgements with every peer that it takes for an HT station. Its
    // ad-hoc MAC then repeats a frame without limit once that peer is out of range. So peers are introduced as plain.
    void ForgoBlockAcks()
    {
        for (int device = 0; device < m_devices; ++device)
        {
            auto peers = m_stations[device].device->GetRemoteStationManager();
            for (const auto& [address, other] : m_byAddress)
            {
                peers->AddAllSupportedModes(address);
                peers->SetQosSupport(address, true);
                peers->RecordDisassociated(address);
            }
        }
    }

  protected:
    struct Signal
    {
        Time end;
        char* fate; // null if the signal only interferes here
    };

    struct Station
    {
        Ptr<Legs> path;
        Ptr<Node> node;
        Ptr<WifiNetDevice> device;
        Ptr<YansWifiPhy> phy;
        Ptr<WifiMacQueue> queue;
        Ptr<YansWifiChannel> channel;
        int message = -1; // the one that it is sending, or sent last
        double sensitivity;
        Time sendingUntil;
        std::vector<Signal> signals;
    };

    static constexpr uint16_t EXPERIMENTAL_ETHERTYPE = 0x88b5;

    // Connect to a device's traces.
    virtual void Listen(int index) = 0;

    void Play(double end)
    {
        for (int round = m_firstRound; round < m_firstRound + m_rounds; ++round)
        {
            Simulator::Schedule(Seconds(round * m_period - m_origin), &ProbeLinks, this, round);
        }
        radios.assign(3 * m_rounds * m_devices, 0);
        Simulator::Stop(Seconds(end - m_origin));
        Simulator::Run();
        for (int row = 0; row < m_rounds * m_devices; ++row)
        {
            int round = m_firstRound + row / m_devices;
            radios[3 * row + 2] = m_stations[row % m_devices].path->TimePresent((round - 1) * m_period, round * m_period);
        }
    }

    double Now() const
    {
        return m_origin + Simulator::Now().GetSeconds();
    }

    double MeanPower(int sender, int receiver) const
    {
        const Station &from = m_stations[sender], &to = m_stations[receiver];
        double sum = 0;
        for (int i = 0; i < probeDraws; ++i)
        {
            sum += m_probe->CalcRxPower(from.phy->GetTxPowerStart() + from.phy->GetTxGain(), from.path, to.path);
        }
        return sum / probeDraws + to.phy->GetRxGain();
    }

    double m_origin, m_period;
    int m_firstRound, m_rounds, m_devices = 0;
    Ptr<PropagationLossModel> m_loss, m_probe;
    Ptr<PropagationDelayModel> m_delay;
    std::vector<Station> m_stations;
    std::map<Mac48Address, int> m_byAddress;

  private:
    static void ProbeLinks(Medium* self, int round)
    {
        std::vector<int> present;
        for (int device = 0; device < self->m_devices; ++device)
        {
            if (self->m_stations[device].path->Present(round * self->m_period, round * self->m_period))
            {
                present.push_back(device);
            }
        }
        for (int sender : present)
        {
            for (int receiver : present)
            {
                if (sender == receiver)
                {
                    continue;
                }
                double power = self->MeanPower(sender, receiver);
                if (power >= self->threshold)
                {
                    self->links.insert(self->links.end(), {double(round), double(sender), double(receiver), power});
                }
            }
        }
    }

    static void Chatter(Medium* self, int index, Ptr<ExponentialRandomVariable> gaps, double rate, int bytes)
    {
        Station& station = self->m_stations[index];
        // An overloaded sender drops what does not fit in a usual queue.
        if (Simulator::Now().IsStrictlyPositive() && station.queue->GetNPackets() < 500)
        {
            station.device->Send(Create<Packet>(bytes), station.device->GetBroadcast(), EXPERIMENTAL_ETHERTYPE);
        }
        Simulator::Schedule(Seconds(gaps->GetValue(1 / rate, 0)), &Chatter, self, index, gaps, rate, bytes);
    }

    static void Spent(Medium* self, int index, Time start, Time duration, WifiPhyState state)
    {
        if (state != WifiPhyState::TX && state != WifiPhyState::RX)
        {
            return;
        }
        double from = self->m_origin + start.GetSeconds(), until = from + duration.GetSeconds();
        for (int before = std::floor(from / self->m_period); before * self->m_period < until; ++before)
        {
            int row = before + 1 - self->m_firstRound;
            if (row >= 0 && row < self->m_rounds)
            {
                self->radios[3 * (row * self->m_devices + index) + (state == WifiPhyState::RX)] +=
                    self->m_stations[index].path->TimePresent(std::max(from, before * self->m_period),
                                                              std::min(until, (before + 1) * self->m_period));
            }
        }
    }
};

} // namespace hyperprism
