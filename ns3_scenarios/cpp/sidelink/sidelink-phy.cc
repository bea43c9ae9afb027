#include "sidelink-phy.h"

#include "propagation/pair-hash.h"

#include "ns3/propagation-loss-model.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace hyperprism
{

SidelinkPhy::SidelinkPhy(Technology& network, ResourcePool& pool, Sensing& sensing, std::span<const ErrorPoint> errors)
    : m_network(network),
      m_pool(pool),
      m_sensing(sensing),
      m_errors(errors.begin(), errors.end()),
      m_listeners(network.stations.size()),
      m_buffers(network.stations.size()),
      m_isPresent(network.stations.size())
{
}

void SidelinkPhy::SetListeners(int sender, const std::vector<int>& listeners)
{
    m_listeners[sender] = listeners;
}

bool SidelinkPhy::IsPresent(int station, int64_t slot)
{
    if (std::exchange(m_slot, slot) != slot)
    {
        // Background senders begin before the run, and meet the devices that are there at its start.
        double from = std::max(0.0, m_network.clock.At(m_pool.StartOf(slot))), until = from + m_pool.Airtime() * 1e-9;
        for (size_t each = 0; each < m_isPresent.size(); ++each)
        {
            m_isPresent[each] = m_network.stations[each].path->IsPresent(from, until);
        }
    }
    return m_isPresent[station];
}

void SidelinkPhy::Receive(int64_t slot, std::vector<Signal>& signals, ReceptionObserver& observer)
{
    size_t stations = m_isPresent.size();
    m_powers.assign(stations * m_pool.subchannels, 0);
    m_isSending.assign(stations, false);
    m_isReceiving.assign(stations, false);
    m_arrivals.resize(std::max(m_arrivals.size(), signals.size()));
    for (size_t index = 0; index < signals.size(); ++index)
    {
        m_isSending[signals[index].sender] = true;
        Propagate(signals[index], m_arrivals[index]);
    }
    for (size_t index = 0; index < signals.size(); ++index)
    {
        Decode(signals[index], m_arrivals[index], observer);
    }
    Measure(slot, signals);
}

void SidelinkPhy::Propagate(const Signal& signal, std::vector<Arrival>& arrivals)
{
    const std::vector<double>& spectrum = m_pool.Spectrum(*signal.format, signal.control.resources.front().subchannel);
    const std::optional<std::vector<int>>& listeners = m_listeners[signal.sender];
    const std::vector<Station>& stations = m_network.stations;
    arrivals.clear();
    for (int station : listeners ? *listeners : m_network.Near(signal.sender, m_network.clock.Now()))
    {
        if (station == signal.sender || !m_isPresent[station])
        {
            continue;
        }
        double dbm =
            m_network.loss->CalcRxPower(signal.frame.power, stations[signal.sender].path, stations[station].path);
        if (dbm >= m_pool.floor)
        {
            double milliwatts = FromDecibels(dbm), *powers = &m_powers[station * spectrum.size()];
            arrivals.push_back({station, dbm, milliwatts});
            for (size_t subchannel = 0; subchannel < spectrum.size(); ++subchannel)
            {
                powers[subchannel] += milliwatts * spectrum[subchannel];
            }
        }
    }
}

void SidelinkPhy::Decode(Signal& signal, const std::vector<Arrival>& arrivals, ReceptionObserver& observer)
{
    const BlockFormat& format = *signal.format;
    const SidelinkFrame& frame = signal.frame;
    int width = format.subchannels, first = signal.control.resources.front().subchannel;
    double dataNoise = FromDecibels(format.data_noise), controlNoise = FromDecibels(format.control_noise);
    double controlSinr = FromDecibels(m_pool.control_sinr);
    int64_t start = m_pool.StartOf(m_slot), end = start + m_pool.Airtime(), devices = m_network.block.devices;
    std::vector<SoftBuffer>& buffers = m_buffers[signal.sender];
    if (signal.isFirst && m_pool.retransmissions > 0)
    {
        buffers.assign(devices, {});
    }
    signal.control.rsrp.resize(m_isPresent.size());
    for (auto [station, dbm, milliwatts] : arrivals)
    {
        // The control message is in the first subchannel.
        const double* powers = &m_powers[station * m_pool.subchannels + first];
        double onControl = std::max(0.0, width * powers[0] - milliwatts);
        bool isAudible = dbm >= m_pool.sensitivity && milliwatts >= controlSinr * controlNoise;
        bool hasControl = isAudible && !m_isSending[station] && milliwatts >= controlSinr * (controlNoise + onControl);
        if (hasControl)
        {
            signal.control.rsrp[station] = milliwatts * format.subcarrier_share;
            m_isReceiving[station] = true;
        }
        if (station >= devices || !(isAudible || m_isSending[station]))
        {
            continue;
        }
        SoftBuffer once, &buffer = buffers.empty() ? once : buffers[station];
        bool wasDecoded = buffer.isDecoded;
        char fate = m_isSending[station] ? 'h' : 'w';
        if (!wasDecoded && !m_isSending[station] && (frame.destination < 0 || frame.destination == station))
        {
            double onData = std::max(0.0, std::accumulate(powers, powers + width, -milliwatts));
            buffer.sinr += hasControl ? milliwatts / (dataNoise + onData) : 0;
            buffer.snr += milliwatts / dataNoise;
            // A block is lost to a collision if the same draw would have let it through on a quiet channel.
            double needed = FromDecibels(format.sinr + SinrNeeded(HashToUniform(signal.key + station)));
            buffer.isDecoded = buffer.sinr >= needed;
            fate = buffer.snr >= needed ? 'c' : 'w';
        }
        observer.NotifyFate(station, frame.packet, dbm, start, end, buffer.isDecoded ? '+' : fate);
        if (buffer.isDecoded && !wasDecoded)
        {
            frame.answers ? observer.NotifyAcknowledgement(*frame.answers)
                          : observer.NotifyFrame(station, frame.packet, end);
        }
    }
}

// The dB at which the block error rate falls to this uniform draw. It is 1 before the first point, and that of the last
// point after it.
double SidelinkPhy::SinrNeeded(double draw) const
{
    auto after = std::ranges::find_if(m_errors, [=](ErrorPoint point) { return point.bler <= draw; });
    if (after == m_errors.begin() || after == m_errors.end())
    {
        return after == m_errors.end() ? INFINITY : after->sinr;
    }
    auto before = after - 1;
    return before->sinr + (after->sinr - before->sinr) * (before->bler - draw) / (before->bler - after->bler);
}

void SidelinkPhy::Measure(int64_t slot, std::vector<Signal>& signals)
{
    SlotRecord& record = m_sensing.Record(slot);
    int width = m_pool.subchannels;
    std::ranges::copy(m_powers, record.power.begin());
    for (Signal& signal : signals)
    {
        std::fill_n(record.power.begin() + signal.sender * width, width, INFINITY);
        record.messages.push_back(std::move(signal.control));
    }
    double seconds = m_pool.Airtime() * 1e-9, share = m_pool.slot * 1e-9 / width;
    for (RadioTime& row : m_network.RadioTimesAt(m_network.clock.Now() - seconds / 2))
    {
        auto own = std::span(record.power).subspan(row.device * width, width);
        row.tx_time += m_isSending[row.device] * seconds;
        row.rx_time += m_isReceiving[row.device] * seconds;
        row.busy_time += share * std::ranges::count_if(own, [this](float power) { return m_sensing.IsBusy(power); });
    }
}

} // namespace hyperprism
