// The parked engine. ns-3 spends most of its time on radios that only listen: each frame costs each of them several
// events, copies of the packet, and the upkeep of a MAC that has nothing to send. Here every radio keeps ns-3's MAC and
// transmitter, but sends into an empty channel. The engine takes the frame from there, asks ns-3's loss model for its
// power at each other radio, and gives it to that radio's OfdmReceiver.
#include "internals/simulator-internals.h"
#include "mobility/trajectory-mobility-model.h"
#include "ofdm-receiver.h"

#include "ns3/abort.h"
#include "ns3/double.h"
#include "ns3/propagation-delay-model.h"
#include "ns3/propagation-loss-model.h"
#include "ns3/yans-wifi-channel.h"
#include "ns3/yans-wifi-phy.h"

#include <deque>
#include <optional>

namespace hyperprism
{
using namespace ns3;

namespace
{

/// The same as Seconds(seconds).GetTimeStep(), whose 128-bit arithmetic can matter only half way between two.
int64_t ToNanoseconds(double seconds)
{
    double exact = seconds * 1e9;
    int64_t nearest = exact + 0.5;
    return std::abs(exact - nearest) < 0.499 && exact < 1e12 ? nearest : Seconds(seconds).GetTimeStep();
}

/// ns-3's loss models. Its log-distance model is worked out here, to the same bits, from the distance that is at hand.
class LossChain
{
  public:
    explicit LossChain(Ptr<PropagationLossModel> first)
        : m_rest(first),
          m_isLogDistance(first->GetInstanceTypeId() == LogDistancePropagationLossModel::GetTypeId())
    {
        auto attribute = [&](const char* name) {
            DoubleValue value;
            first->GetAttribute(name, value);
            return value.Get();
        };
        if (m_isLogDistance)
        {
            m_rest = first->GetNext();
            m_exponent = attribute("Exponent");
            m_referenceDistance = attribute("ReferenceDistance");
            m_referenceLoss = attribute("ReferenceLoss");
        }
    }

    double RxPower(double dbm,
                   double distance,
                   const Ptr<TrajectoryMobilityModel>& from,
                   const Ptr<TrajectoryMobilityModel>& to) const
    {
        if (m_isLogDistance)
        {
            bool isFar = distance > m_referenceDistance;
            dbm += -m_referenceLoss - (isFar ? 10 * m_exponent * std::log10(distance / m_referenceDistance) : 0);
        }
        return m_rest ? m_rest->CalcRxPower(dbm, from, to) : dbm;
    }

  private:
    Ptr<PropagationLossModel> m_rest;
    bool m_isLogDistance;
    double m_exponent = 0, m_referenceDistance = 0, m_referenceLoss = 0;
};

class ParkedEngine final : public WifiNetwork
{
    using WifiNetwork::WifiNetwork;

    void DoConnect() override
    {
        WifiNetwork::DoConnect();
        m_listeners.resize(stations.size());
        for (int index = 0; index < std::ssize(stations); ++index)
        {
            radios[index].phy->SetChannel(NewChannel());
            radios[index].phy->TraceConnectWithoutContext("SignalTransmission",
                                                          MakeCallback(&ParkedEngine::Transmit, this, index));
            m_nodeIds.push_back(stations[index].node->GetId());
        }
        m_nextUid = SimulatorInternals().nextUid;
        m_steps.emplace(*m_nextUid);
        m_loss.emplace(loss);
    }

    void Run() override
    {
        SimulatorInternals simulator;
        while (!*simulator.stopped)
        {
            ProcessStepsBeforeNextEvent(simulator);
            simulator.ProcessEvent();
            SpreadFrame(simulator);
        }
    }

    void SetListeners(int sender, const std::vector<int>& listeners) override
    {
        m_listeners[sender] = listeners;
    }

    struct Arrival
    {
        int64_t delay;
        int station;
        double dbm;
    };

    void ProcessStepsBeforeNextEvent(SimulatorInternals& simulator)
    {
        SimulatorInternals::EventKey event{-1, 0};
        uint32_t peekedAt = 0;
        for (Step::Kind kind; (kind = m_steps->FirstKind()) != Step::KINDS;)
        {
            const Step& next = m_steps->Front(kind);
            auto comesFirst = [&] { return std::tie(next.time, next.nextUid) <= std::tie(event.time, event.uid); };
            // A step may have scheduled an earlier event, or removed this one.
            if (peekedAt != *simulator.nextUid || !comesFirst())
            {
                event = simulator.PeekEvent();
                peekedAt = *simulator.nextUid;
                if (!comesFirst())
                {
                    return;
                }
            }
            Step step = m_steps->Pop(kind);
            *simulator.now = step.time;
            *simulator.currentUid = step.nextUid - 1;
            *simulator.context = m_nodeIds[step.station];
            m_receivers[step.station].Process(kind, step);
        }
    }

    void Transmit(int sender, Ptr<const WifiPpdu> ppdu, const WifiTxVector& txVector)
    {
        ScheduleArrivals();
        WifiPhy& phy = *radios[sender].phy;
        // Only now has ns-3 initialised the MACs, and there is a PPDU to ask for the thresholds with.
        if (!m_settings)
        {
            m_settings.emplace(phy, ppdu);
            for (int index = 0; index < std::ssize(stations); ++index)
            {
                m_receivers.emplace_back(index, *this, *m_settings, *m_steps, m_receptions);
            }
        }
        int64_t now = Simulator::Now().GetTimeStep();
        Frame& frame = NewFrame(now, ppdu->GetPsdu(), FormatOf(phy, *ppdu, txVector));
        if (sender < block.devices)
        {
            m_transmissions->NotifyTransmission(sender, frame);
        }
        m_receivers[sender].StartTx(now, frame);
        FindArrivals(sender, phy.GetTxPowerForTransmission(ppdu) + phy.GetTxGain(), phy.GetRxGain());
        frame.lastHeard += m_arrivals.empty() ? 0 : m_arrivals.back().delay;
        m_sent = {&frame, now, *m_nextUid};
    }

    /// Bring the frame that the last event sent to its listeners.
    void SpreadFrame(SimulatorInternals& simulator)
    {
        if (m_arrivals.empty() || !IsUndisturbed(simulator))
        {
            ScheduleArrivals();
            return;
        }
        for (const Arrival& arrival : m_arrivals)
        {
            *simulator.now = m_sent.time + arrival.delay;
            m_receivers[arrival.station].ReceiveUpToPayload(*simulator.now, *m_sent.frame, arrival.dbm);
        }
        m_arrivals.clear();
    }

    /// Whether nothing else happens until the farthest listener has the frame's header, as in most of a long message.
    /// A parked MAC schedules nothing, so the order of the listeners' steps then does not matter.
    bool IsUndisturbed(const SimulatorInternals& simulator) const
    {
        int64_t until = m_sent.time + m_arrivals.back().delay + m_sent.frame->format->payloadStart;
        // The end of the sender's own transmission is among the steps, so there is one, and no payload ends before it.
        return !*simulator.stopped && m_steps->Front(m_steps->FirstKind()).time > until &&
               simulator.PeekEvent().time > until && std::ranges::all_of(m_arrivals, [&](const Arrival& each) {
                   return m_receivers[each.station].IsParked();
               });
    }

    void ScheduleArrivals()
    {
        for (const Arrival& arrival : m_arrivals)
        {
            m_steps->ScheduleArrival(m_sent.time + arrival.delay, arrival.station, m_sent.frame, arrival.dbm,
                                     m_sent.nextUid);
        }
        m_arrivals.clear();
    }

    /// What YansWifiChannel::Send does. The loss model is asked in the same order, because fading draws on each call.
    void FindArrivals(int sender, double txPower, double rxGain)
    {
        const Ptr<TrajectoryMobilityModel>& from = stations[sender].path;
        double speed = delay->GetSpeed();
        const std::optional<std::vector<int>>& listeners = m_listeners[sender];
        for (int listener : listeners ? *listeners : Near(sender, clock.Now()))
        {
            const Ptr<TrajectoryMobilityModel>& to = stations[listener].path;
            double distance = from->DistanceTo(*to);
            if (listener == sender || distance > Reach())
            {
                continue;
            }
            if (double dbm = m_loss->RxPower(txPower, distance, from, to) + rxGain; dbm >= m_sensitivity)
            {
                m_arrivals.push_back({ToNanoseconds(distance / speed), listener, dbm});
            }
        }
        std::ranges::sort(m_arrivals, {}, [](const Arrival& each) { return std::pair(each.delay, each.station); });
    }

    Frame& NewFrame(int64_t now, Ptr<const WifiPsdu> psdu, const FrameFormat& format)
    {
        while (!m_frames.empty() && m_frames.front().lastHeard < now)
        {
            m_frames.pop_front();
        }
        const WifiMacHeader& header = psdu->GetHeader(0);
        return m_frames.emplace_back(Frame{Describe(*psdu, format.duration), &format, psdu, ++m_serial, header.IsCtl(),
                                           header.GetDuration().GetTimeStep(), now + format.duration});
    }

    const FrameFormat& FormatOf(WifiPhy& phy, const WifiPpdu& ppdu, const WifiTxVector& sent)
    {
        std::pair key(sent.GetMode().GetUid(), ppdu.GetPsdu()->GetSize());
        if (auto known = m_formats.find(key); known != m_formats.end())
        {
            return known->second;
        }
        WifiModulationClass modulation = ppdu.GetModulation();
        NS_ABORT_MSG_UNLESS(modulation == WIFI_MOD_CLASS_OFDM || modulation == WIFI_MOD_CLASS_ERP_OFDM,
                            "The parked engine cannot receive " << sent.GetMode());
        // A receiver knows only what the frame's header says.
        Ptr<WifiPpdu> received = ppdu.Copy();
        received->ResetTxVector();
        const WifiTxVector& txVector = received->GetTxVector();
        const PhyEntity& entity = *phy.GetPhyEntity(modulation);
        const ErrorRateModel& errors = *PhyInternals(phy).errorRate;
        Time payloadStart = entity.CalculatePhyPreambleAndHeaderDuration(txVector);
        FrameFormat format{
            .txVector = txVector,
            .headerStart = entity.GetDuration(WIFI_PPDU_FIELD_PREAMBLE, txVector).GetTimeStep(),
            .payloadStart = payloadStart.GetTimeStep(),
            .duration = received->GetTxDuration().GetTimeStep(),
            .payloadSeconds = (received->GetTxDuration() - payloadStart).GetSeconds(),
            .header = {errors, entity.GetSigMode(WIFI_PPDU_FIELD_NON_HT_HEADER, txVector), txVector,
                       WIFI_PPDU_FIELD_NON_HT_HEADER},
            .payload = {errors, txVector.GetMode(), txVector, WIFI_PPDU_FIELD_DATA},
        };
        return m_formats.emplace(key, format).first->second;
    }

    std::optional<StepQueue> m_steps;
    std::optional<ReceiverSettings> m_settings;
    std::vector<OfdmReceiver> m_receivers;
    std::vector<uint32_t> m_nodeIds;
    std::vector<std::optional<std::vector<int>>> m_listeners;
    std::map<std::pair<uint32_t, uint32_t>, FrameFormat> m_formats; // by mode and size
    std::deque<Frame> m_frames;                                     // at least those that are still on the air
    uint64_t m_serial = 0;
    std::optional<LossChain> m_loss;
    const uint32_t* m_nextUid = nullptr;
    std::vector<Arrival> m_arrivals; // of the frame that was sent last, until they are scheduled

    struct
    {
        const Frame* frame;
        int64_t time;
        uint32_t nextUid;
    } m_sent{};
};

} // namespace

WifiNetwork* NewParkedEngine(const Block& block)
{
    return new ParkedEngine(block);
}

} // namespace hyperprism
