#include "frame-powers.h"

#include "pair-hash.h"

#include "ns3/propagation-loss-model.h"

#include <bit>
#include <utility>

namespace hyperprism
{
using namespace ns3;

namespace
{
/// The squared metres that the table covers. Near the antenna, models have bends that it would round off.
constexpr double NEAREST_SQUARED = 0x1p4, FARTHEST_SQUARED = 0x1p28;
/// Where the tail of a ziggurat of 256 layers begins, and the area of a layer (Marsaglia and Tsang, 2000).
constexpr double TAIL = 3.6541528853610088, LAYER_AREA = 0.00492867323399;

double Bell(double x)
{
    return std::exp(-x * x / 2);
}
} // namespace

FramePowers::FramePowers(Medium& medium, bool byDistance, double fadingSigma)
    : m_medium(medium),
      m_fadingSigma(fadingSigma),
      m_height(medium.stations[0].path->Position().z),
      m_layers{LAYER_AREA / Bell(TAIL), TAIL},
      m_places(medium.stations.size()),
      m_arrivals(medium.stations.size())
{
    for (int layer = 2; layer < LAYERS; ++layer)
    {
        m_layers[layer] = std::sqrt(-2 * std::log(LAYER_AREA / m_layers[layer - 1] + Bell(m_layers[layer - 1])));
    }
    if (byDistance)
    {
        Tabulate();
    }
}

// The bits of a positive double rise with it, so their upper part numbers the rows.
void FramePowers::Tabulate()
{
    Leg leg{0, 0, 0, m_height, 0, 0, 0, 0};
    auto standing = [&] {
        return CreateObject<TrajectoryMobilityModel>(0, m_medium.clock, std::span(&leg, 1), std::span<const Span>());
    };
    Ptr<TrajectoryMobilityModel> origin = standing();
    Ptr<PropagationLossModel> model = m_medium.loss, rest = model->GetNext();
    model->SetNext(nullptr);
    for (uint64_t bits = std::bit_cast<uint64_t>(NEAREST_SQUARED); bits <= std::bit_cast<uint64_t>(FARTHEST_SQUARED);
         bits += uint64_t(1) << (52 - FRACTION_BITS))
    {
        leg.x = std::sqrt(std::bit_cast<double>(bits));
        m_gains.push_back(model->CalcRxPower(0, origin, standing()));
    }
    model->SetNext(rest);
}

inline double FramePowers::PathGain(double squaredMetres) const
{
    constexpr int64_t ROW = int64_t(1) << (52 - FRACTION_BITS);
    int64_t place = std::bit_cast<int64_t>(squaredMetres) - std::bit_cast<int64_t>(NEAREST_SQUARED);
    const double* row = &m_gains[place >> (52 - FRACTION_BITS)];
    return row[0] + (row[1] - row[0]) * (double(place & (ROW - 1)) / ROW);
}

// The ziggurat method, which nearly always takes one hash and one product.
inline double FramePowers::Normal(uint64_t key) const
{
    uint64_t bits = MixBits(key);
    double x = int64_t(bits) * 0x1p-63 * m_layers[bits % LAYERS];
    return std::abs(x) < m_layers[bits % LAYERS + 1] ? x : NormalAtEdge(bits, x);
}

[[gnu::noinline]] double FramePowers::NormalAtEdge(uint64_t bits, double x) const
{
    int layer = bits % LAYERS;
    for (; layer == 0; bits += 2)
    {
        double beyond = -std::log(HashToUniform(bits)) / TAIL;
        if (-2 * std::log(HashToUniform(bits + 1)) > beyond * beyond)
        {
            return std::copysign(TAIL + beyond, x);
        }
    }
    bool isUnder = std::lerp(Bell(m_layers[layer]), Bell(m_layers[layer + 1]), HashToUniform(bits)) < Bell(x);
    return isUnder ? x : Normal(bits + 1);
}

void FramePowers::Locate()
{
    for (size_t station = 0; station < m_places.size(); ++station)
    {
        const Vector& place = m_medium.stations[station].path->Position();
        m_places[station] = {place.x, place.y, place.z};
    }
}

std::span<const FramePowers::Arrival> FramePowers::Of(int sender, double txPower, uint64_t key)
{
    double now = m_medium.clock.Now();
    const std::vector<int>& near = m_medium.Near(sender, now);
    m_medium.clock.Hold(now);
    if (std::exchange(m_locatedAt, now) != now)
    {
        Locate();
    }
    auto [x, y, z] = m_places[sender];
    const std::vector<Station>& stations = m_medium.stations;
    const PropagationLossModel *chain = PeekPointer(m_medium.loss), *rest = PeekPointer(m_medium.loss->GetNext());
    double farthest = m_medium.Reach() * m_medium.Reach(), sigma = m_fadingSigma;
    bool hasTable = !m_gains.empty() && z == m_height;
    Arrival* next = m_arrivals.data();
    for (int station : near)
    {
        auto [theirX, theirY, theirZ] = m_places[station];
        double squared = (theirX - x) * (theirX - x) + (theirY - y) * (theirY - y);
        if (station == sender || squared > farthest)
        {
            continue;
        }
        // The fading comes first, since buildings stop counting once a signal is under the floor.
        double dbm = txPower + (sigma > 0 ? sigma * Normal(key + station) : 0);
        bool isInTable = hasTable && theirZ == z && squared >= NEAREST_SQUARED && squared < FARTHEST_SQUARED;
        dbm += isInTable ? PathGain(squared) : 0;
        if (const PropagationLossModel* model = isInTable ? rest : chain) [[unlikely]]
        {
            dbm = model->CalcRxPower(dbm, stations[sender].path, stations[station].path);
        }
        *next++ = {station, float(dbm)};
    }
    m_medium.clock.Release();
    return {m_arrivals.data(), next};
}

} // namespace hyperprism
