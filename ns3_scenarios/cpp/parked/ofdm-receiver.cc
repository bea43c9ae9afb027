#include "ofdm-receiver.h"

#include "ns3/double.h"
#include "ns3/preamble-detection-model.h"
#include "ns3/rng-stream.h"
#include "ns3/wifi-utils.h"
#include "ns3/yans-wifi-phy.h"

#include <algorithm>

namespace hyperprism
{
using namespace ns3;

ReceiverSettings::ReceiverSettings(WifiPhy& phy, Ptr<const WifiPpdu> ppdu)
{
    constexpr double BOLTZMANN = 1.3803e-23, KELVIN = 290;
    PhyInternals internals(phy);
    auto detectionAttribute = [&](const char* name) {
        DoubleValue value;
        internals.preambleDetection->GetAttribute(name, value);
        return value.Get();
    };
    megahertz = phy.GetChannelWidth();
    noiseWatts = internals.noiseFigure * (BOLTZMANN * KELVIN * (megahertz * 1e6));
    ccaSignalWatts = DbmToW(phy.GetLatestPhyEntity()->GetCcaThreshold(ppdu, WIFI_CHANLIST_PRIMARY));
    ccaEnergyWatts = DbmToW(phy.GetLatestPhyEntity()->GetCcaThreshold(nullptr, WIFI_CHANLIST_PRIMARY));
    detectionDbm = detectionAttribute("MinimumRssi");
    detectionSinr = DbToRatio(detectionAttribute("Threshold"));
    detectionDuration = WifiPhy::GetPreambleDetectionDuration().GetTimeStep();
}

OfdmReceiver::OfdmReceiver(int station,
                           WifiNetwork& network,
                           const ReceiverSettings& settings,
                           StepQueue& steps,
                           ReceptionObserver* observer)
    : m_station(station),
      m_network(network),
      m_settings(settings),
      m_steps(steps),
      m_observer(observer),
      m_isDevice(station < network.block.devices),
      m_phy(*network.radios[station].phy),
      m_mac(network.radios[station]),
      m_timeline(settings.noiseWatts)
{
}

void OfdmReceiver::Process(Step::Kind kind, const Step& step)
{
    if (kind == Step::ARRIVAL)
    {
        StartReceivePreamble(step.time, *step.frame, step.dbm);
    }
    else if (kind == Step::DETECTION_END)
    {
        EndPreambleDetectionPeriod(step.time, step.frame);
    }
    else if (kind == Step::TX_END)
    {
        TxDone(step.time);
    }
    else if (step.frame != m_locked.frame)
    {
        return; // the radio has sent since
    }
    else if (kind == Step::PREAMBLE_END)
    {
        EndReceivePreamble(step.time);
    }
    else if (kind == Step::HEADER_END)
    {
        EndReceiveHeader(step.time);
    }
    else
    {
        EndReceivePayload(step.time);
    }
}

void OfdmReceiver::ReceiveUpToPayload(int64_t now, const Frame& frame, double dbm)
{
    m_undisturbed = true;
    StartReceivePreamble(now, frame, dbm);
    if (m_next)
    {
        EndPreambleDetectionPeriod(std::exchange(m_next, 0), &frame);
    }
    if (m_next)
    {
        EndReceivePreamble(std::exchange(m_next, 0));
        EndReceiveHeader(std::exchange(m_next, 0));
    }
    m_undisturbed = false;
}

void OfdmReceiver::ScheduleNext(Step::Kind kind, int64_t time, const Frame* frame)
{
    if (m_undisturbed)
    {
        m_next = time;
    }
    else
    {
        m_steps.Schedule(kind, time, m_station, frame);
    }
}

void OfdmReceiver::StartTx(int64_t now, const Frame& frame)
{
    if (m_rxEnd > now)
    {
        AddRxTime(TimeStep(now - m_rxStart).GetSeconds());
        m_rxEnd = now;
    }
    else
    {
        m_ccaEnd = std::min(m_ccaEnd, now);
    }
    m_candidates.clear();
    m_locked = {};
    m_txEnd = now + frame.format->duration;
    NotifyBusy(now, m_txEnd);
    m_steps.Schedule(Step::TX_END, m_txEnd, m_station, &frame);
}

void OfdmReceiver::TxDone(int64_t now)
{
    // ns-3 forgets a frame that arrived earlier in this very nanosecond.
    m_candidates.clear();
    SwitchMaybeToCcaBusy(now, false);
}

void OfdmReceiver::StartReceivePreamble(int64_t now, const Frame& frame, double dbm)
{
    Signal signal{&frame, now, DbmToW(dbm), dbm};
    if (m_observer && m_isDevice)
    {
        m_observer->NotifySignal(m_station, frame.packet, dbm, now, signal.End());
    }
    m_timeline.Add(signal, m_locked.frame || !m_candidates.empty());
    if (m_locked.frame || m_txEnd > now)
    {
        Drop(signal, now);
        return;
    }
    m_candidates.push_back(signal);
    ScheduleNext(Step::DETECTION_END, now + m_settings.detectionDuration, &frame);
}

void OfdmReceiver::EndPreambleDetectionPeriod(int64_t now, const Frame* frame)
{
    auto candidate = std::ranges::find(m_candidates, frame, &Signal::frame);
    if (candidate == m_candidates.end())
    {
        return;
    }
    Signal signal = *candidate;
    m_candidates.erase(candidate);
    for (const Signal& other : m_candidates)
    {
        if (other.watts > signal.watts || (other.watts == signal.watts && other.frame->serial < frame->serial))
        {
            return;
        }
    }
    if (!IsPreambleDetected(signal, now))
    {
        Drop(signal, now);
        return;
    }
    m_candidates.clear();
    m_locked = signal;
    int64_t end = signal.start + frame->format->headerStart;
    NotifyCcaBusy(now, end);
    ScheduleNext(Step::PREAMBLE_END, end, frame);
}

bool OfdmReceiver::IsPreambleDetected(const Signal& signal, int64_t now) const
{
    // ns-3's model converts both numbers to decibels, so it is asked only where rounding could matter.
    constexpr double MARGIN = 1e-6;
    if (signal.dbm < m_settings.detectionDbm - MARGIN || signal.watts == 0)
    {
        return false;
    }
    double sinr = m_timeline.Sinr(signal, now);
    return (signal.dbm > m_settings.detectionDbm + MARGIN && sinr > m_settings.detectionSinr * (1 + MARGIN)) ||
           m_phy.preambleDetection->IsPreambleDetected(WToDbm(signal.watts), sinr, m_settings.megahertz);
}

void OfdmReceiver::EndReceivePreamble(int64_t now)
{
    int64_t end = m_locked.start + m_locked.frame->format->payloadStart;
    ScheduleNext(Step::HEADER_END, end, m_locked.frame);
    NotifyCcaBusy(now, end);
}

void OfdmReceiver::EndReceiveHeader(int64_t now)
{
    const FrameFormat& format = *m_locked.frame->format;
    if (!Survives(m_locked.start + format.headerStart, now, format.header))
    {
        Drop(std::exchange(m_locked, {}), now);
        return;
    }
    m_ccaEnd = std::min(m_ccaEnd, now);
    m_rxStart = now;
    m_rxEnd = m_locked.End();
    m_mac.NotifyRxStart(now, m_rxEnd, format);
    NotifyBusy(now, m_rxEnd);
    m_steps.Schedule(Step::PAYLOAD_END, m_rxEnd, m_station, m_locked.frame);
}

void OfdmReceiver::EndReceivePayload(int64_t now)
{
    const FrameFormat& format = *m_locked.frame->format;
    bool ok = Survives(m_rxStart, now, format.payload);
    Signal signal = std::exchange(m_locked, {});
    m_mac.NotifyRxEnd(now, ok);
    AddRxTime(format.payloadSeconds);
    SwitchMaybeToCcaBusy(now, true);
    if (ok)
    {
        Deliver(signal, now);
    }
}

bool OfdmReceiver::Survives(int64_t from, int64_t until, const ChunkSuccessRate& chunk)
{
    double rate = m_timeline.SuccessRate(m_locked, from, until, chunk);
    // A draw lies strictly between 0 and 1, so here it could decide nothing.
    if (rate == 0 || rate == 1)
    {
        ++m_skippedDraws;
        return rate == 1;
    }
    m_phy.SkipDraws(std::exchange(m_skippedDraws, 0));
    return m_phy.random->RandU01() > 1 - rate;
}

void OfdmReceiver::Deliver(const Signal& signal, int64_t now)
{
    const Frame& frame = *signal.frame;
    if (m_phy.sniffed)
    {
        WifiPhy& phy = *m_network.radios[m_station].phy;
        SignalNoiseDbm powers{WToDbm(signal.watts), WToDbm(signal.watts / m_timeline.Sinr(signal, now))};
        phy.NotifyMonitorSniffRx(frame.psdu, phy.GetFrequency(), frame.format->txVector, powers, {true});
    }
    bool isBroadcast = frame.destination < 0;
    if (frame.destination == m_station || (isBroadcast ? !m_observer : m_mac.IsPromiscuous() && !frame.isControl))
    {
        m_mac.Receive(frame, {m_timeline.Sinr(signal, now), WToDbm(signal.watts)});
        return;
    }
    // The MAC would hand a broadcast up as it is, and drop a frame for another station.
    if (isBroadcast && m_isDevice)
    {
        m_observer->NotifyFrame(m_station, frame.packet, now);
    }
    m_mac.UpdateNav(now, frame.nav);
}

void OfdmReceiver::Drop(const Signal& signal, int64_t now)
{
    // A radio that receives a payload is busy in any case, and looks again at its end.
    if (m_rxEnd <= now && signal.End() > (m_txEnd > now ? m_txEnd : m_ccaEnd))
    {
        SwitchMaybeToCcaBusy(now, true);
    }
}

void OfdmReceiver::SwitchMaybeToCcaBusy(int64_t now, bool frameIsKnown)
{
    int64_t until = frameIsKnown ? m_timeline.BusyUntil(now, m_settings.ccaSignalWatts) : now;
    if (until == now)
    {
        until = m_timeline.BusyUntil(now, m_settings.ccaEnergyWatts);
    }
    if (until > now)
    {
        NotifyCcaBusy(now, until);
    }
}

void OfdmReceiver::NotifyCcaBusy(int64_t now, int64_t until)
{
    m_mac.NotifyCcaBusy(now, until);
    m_ccaEnd = std::max(m_ccaEnd, until);
    NotifyBusy(now, until);
}

void OfdmReceiver::NotifyBusy(int64_t now, int64_t until)
{
    if (m_isDevice)
    {
        m_network.NotifyBusy(m_station, now, until);
    }
}

void OfdmReceiver::AddRxTime(double seconds)
{
    if (m_isDevice)
    {
        m_network.AddRadioTime(m_station, &RadioTime::rx_time, m_rxStart, seconds);
    }
}

} // namespace hyperprism
