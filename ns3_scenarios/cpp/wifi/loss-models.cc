#include "loss-models.h"

#include "trajectory-mobility-model.h"

namespace hyperprism
{
using namespace ns3;

namespace
{

const TrajectoryMobilityModel& PathOf(const Ptr<MobilityModel>& model)
{
    return static_cast<const TrajectoryMobilityModel&>(*model);
}

/// The finaliser of SplitMix64.
uint64_t MixBits(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

/// A standard normal value, by the Box-Muller transform.
double HashToNormal(uint64_t key)
{
    uint64_t bits = MixBits(key);
    double radius = std::sqrt(-2 * std::log(((bits >> 32) + 0.5) / 0x1p32));
    return radius * std::cos(2 * M_PI * uint32_t(bits) / 0x1p32);
}

} // namespace

ShadowingLossModel::ShadowingLossModel(double sigma, double distance, uint64_t seed)
    : m_sigma(sigma),
      m_distance(distance),
      m_seed(seed)
{
}

double ShadowingLossModel::DoCalcRxPower(double power, Ptr<MobilityModel> a, Ptr<MobilityModel> b) const
{
    const TrajectoryMobilityModel &one = PathOf(a), &other = PathOf(b);
    uint64_t low = std::min(one.GetStation(), other.GetStation());
    uint64_t high = std::max(one.GetStation(), other.GetStation());
    uint64_t pair = MixBits(m_seed ^ MixBits(low << 32 | high));
    double steps = (one.Odometer() + other.Odometer()) / m_distance;
    uint64_t knot = steps;
    // Squares of these weights add up to 1, so the deviation is the same between knots as on them.
    double angle = (steps - knot) * M_PI / 2;
    return power +
           m_sigma * (std::cos(angle) * HashToNormal(pair + knot) + std::sin(angle) * HashToNormal(pair + knot + 1));
}

int64_t ShadowingLossModel::DoAssignStreams(int64_t)
{
    return 0;
}

LossModelWrapper::LossModelWrapper(Ptr<PropagationLossModel> model)
    : m_model(model)
{
}

int64_t LossModelWrapper::DoAssignStreams(int64_t stream)
{
    return m_model->AssignStreams(stream);
}

double ZeroDistanceLossModel::DoCalcRxPower(double power, Ptr<MobilityModel> a, Ptr<MobilityModel> b) const
{
    double received = m_model->CalcRxPower(power, a, b);
    return received < INFINITY || a->GetDistanceFrom(b) > 0 ? received : power;
}

double AbsenceLossModel::DoCalcRxPower(double power, Ptr<MobilityModel> a, Ptr<MobilityModel> b) const
{
    return PathOf(a).IsPresentNow() && PathOf(b).IsPresentNow() ? m_model->CalcRxPower(power, a, b) : -1000;
}

} // namespace hyperprism
