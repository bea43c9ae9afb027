#include "sidelink-phy.h"

#include "propagation/pair-hash.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace hyperprism
{

SidelinkPhy::SidelinkPhy(Technology& network, ResourcePool& pool, Sensing& sensing, std::span<const ErrorPoint> errors)
    : m_network(network),
      m_pool(pool),
      m_sensing(sensing),
      m_errors(errors),
      m_framePowers(network, pool.loss_by_distance, pool.fading_sigma),
      m_buffers(network.stations.size()),
      m_audible(network.stations.size()),
      m_isPresent(network.stations.size())
{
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
    for (const Signal& signal : signals)
    {
        m_isSending[signal.sender] = true;
    }
    for (size_t index = 0; index < signals.size(); ++index)
    {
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
    int64_t first = signal.control.resources.front().subchannel, subchannels = m_pool.subchannels;
    const double* spectrum = m_pool.Spectrum(*signal.format, first).data();
    int64_t from = m_pool.in_band_emission ? 0 : first;
    int64_t until = m_pool.in_band_emission ? subchannels : first + signal.control.width;
    float floor = m_pool.floor, weakest = Weakest(*signal.format);
    double* powers = m_powers.data();
    const char *isPresent = m_isPresent.data(), *isSending = m_isSending.data();
    auto all = m_framePowers.Of(signal.sender, signal.frame.power, MixBits(signal.key + m_slot));
    Arrival* next = m_audible.data();
    for (auto [station, dbm] : all)
    {
        if (dbm < floor || !isPresent[station])
        {
            continue;
        }
        float milliwatts = std::exp2(dbm * float(M_LN10 / M_LN2 / 10));
        double* own = powers + station * subchannels;
        own[from] += milliwatts * spectrum[from];
        for (int64_t subchannel = from + 1; subchannel < until; ++subchannel)
        {
            own[subchannel] += milliwatts * spectrum[subchannel];
        }
        *next = {station, dbm, milliwatts};
        next += isSending[station] | (dbm >= weakest);
    }
    arrivals.assign(m_audible.data(), next);
}

// The dBm under which the control message is lost even on a quiet channel.
double SidelinkPhy::Weakest(const BlockFormat& format) const
{
    return std::max(m_pool.sensitivity, format.control_noise + m_pool.control_sinr);
}

void SidelinkPhy::Decode(Signal& signal, const std::vector<Arrival>& arrivals, ReceptionObserver& observer)
{
    const BlockFormat& format = *signal.format;
    const SidelinkFrame& frame = signal.frame;
    int width = format.subchannels, first = signal.control.resources.front().subchannel;
    double dataNoise = FromDecibels(format.data_noise), controlNoise = FromDecibels(format.control_noise);
    double controlSinr = FromDecibels(m_pool.control_sinr), toCurve = FromDecibels(-format.sinr);
    double quietGain = toCurve / dataNoise;
    int64_t start = m_pool.StartOf(m_slot), end = start + m_pool.Airtime(), devices = m_network.block.devices;
    std::vector<SoftBuffer>& buffers = m_buffers[signal.sender];
    bool combines = m_pool.retransmissions > 0;
    if (combines && signal.isFirst)
    {
        buffers.assign(devices, {});
    }
    signal.control.rsrp.resize(m_isPresent.size());
    const double* onFirst = &m_powers[first];
    const char* isSending = m_isSending.data();
    char* isReceiving = m_isReceiving.data();
    float* rsrp = signal.control.rsrp.data();
    int64_t stride = m_pool.subchannels;
    for (auto [station, dbm, milliwatts] : arrivals)
    {
        // The control message is in the first subchannel.
        const double* powers = onFirst + station * stride;
        bool listens = !isSending[station];
        bool hasControl = listens & (milliwatts >= controlSinr * (controlNoise + width * powers[0] - milliwatts));
        rsrp[station] = hasControl ? milliwatts * format.subcarrier_share : 0;
        isReceiving[station] |= hasControl;
        if (station >= devices)
        {
            continue;
        }
        SoftBuffer buffer = combines ? buffers[station] : SoftBuffer();
        bool wasDecoded = buffer.isDecoded;
        char fate = wasDecoded ? '+' : listens ? 'w' : 'h';
        if (!wasDecoded && listens && (frame.destination < 0 || frame.destination == station))
        {
            double interference = std::accumulate(powers, powers + width, -double(milliwatts));
            buffer.sinr += hasControl ? milliwatts * toCurve / (dataNoise + interference) : 0;
            buffer.snr += milliwatts * quietGain;
            // A block is lost to a collision if the same draw would have let it through on a quiet channel.
            double draw = HashToUniform(signal.key + station);
            buffer.isDecoded = m_errors.IsDecoded(buffer.sinr, draw);
            fate = buffer.isDecoded ? '+' : m_errors.IsDecoded(buffer.snr, draw) ? 'c' : 'w';
        }
        if (combines)
        {
            buffers[station] = buffer;
        }
        observer.NotifyFate(station, frame.packet, dbm, start, end, fate);
        if (buffer.isDecoded && !wasDecoded)
        {
            frame.answers ? observer.NotifyAcknowledgement(*frame.answers)
                          : observer.NotifyFrame(station, frame.packet, end);
        }
    }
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
        row.busy_time += share * m_sensing.CountBusy(own);
    }
}

} // namespace hyperprism
