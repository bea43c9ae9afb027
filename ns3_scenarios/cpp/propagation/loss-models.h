// What is added to a path loss model. These work on stations that have a TrajectoryMobilityModel.
#pragma once

#include "buildings.h"
#include "pair-hash.h"

#include "ns3/propagation-loss-model.h"

namespace hyperprism
{

/// The model that `propagation.model` names. Only a table has points, and `buildings` may be null.
ns3::Ptr<ns3::PropagationLossModel> NewPathLossModel(const Propagation& propagation,
                                                     std::span<const LossPoint> points,
                                                     const Buildings* buildings);

/// A model whose loss follows from the two paths and the time alone.
class StatelessLossModel : public ns3::PropagationLossModel
{
  protected:
    using Path = TrajectoryMobilityModel;

  private:
    virtual double RxPower(double power, const Path& one, const Path& other) const = 0;

    double DoCalcRxPower(double power, ns3::Ptr<ns3::MobilityModel> a, ns3::Ptr<ns3::MobilityModel> b) const final
    {
        return RxPower(power, static_cast<const Path&>(*a), static_cast<const Path&>(*b));
    }

    int64_t DoAssignStreams(int64_t) final
    {
        return 0;
    }
};

/// Log-normal shadowing. Each pair has an independent normal value at every `shadowing_distance` metres that its two
/// ends have moved.
class ShadowingLossModel final : public StatelessLossModel
{
  public:
    explicit ShadowingLossModel(const Propagation& propagation)
        : m_settings(propagation)
    {
    }

  private:
    double RxPower(double power, const Path& one, const Path& other) const override
    {
        SmoothNormal normal((one.Odometer() + other.Odometer()) / m_settings.shadowing_distance);
        return power + m_settings.shadowing * normal(PairKey(m_settings.shadowing_seed, one, other));
    }

    Propagation m_settings;
};

/// Block fading. A pair's gain holds for one coherence time and is then drawn anew. Each pair has its own phase, so
/// that the links do not all change at once. Unless that time is given, it follows from the pair's relative speed.
class BlockFadingLossModel final : public StatelessLossModel
{
  public:
    BlockFadingLossModel(const Propagation& propagation, const RunClock& clock)
        : m_settings(propagation),
          m_clock(clock)
    {
    }

  private:
    /// Between devices that stand, it is what moves around them that changes the gain. The IEEE 802.11n channel models
    /// take 1.2 km/h for that.
    static constexpr double SURROUNDINGS_SPEED = 1.2 / 3.6;

    double RxPower(double power, const Path& one, const Path& other) const override
    {
        uint64_t pair = PairKey(m_settings.fading_seed, one, other);
        double seconds = m_settings.coherence_time;
        if (seconds == 0)
        {
            seconds = m_settings.coherence_distance / std::max(one.SpeedRelativeTo(other), SURROUNDINGS_SPEED);
        }
        int64_t interval = std::floor(m_clock.Now() / seconds + HashToUniform(pair));
        uint64_t key = MixBits(MixBits(pair) + interval + 1);
        double m = m_settings.nakagami_m;
        return power + (m > 0 ? 10 * std::log10(HashToGamma(key, m) / m) : m_settings.fading_sigma * HashToNormal(key));
    }

    Propagation m_settings;
    const RunClock& m_clock;
};

/// The loss of walls and of the way indoors. It comes last in its chain, so that it can stop counting once a signal is
/// under the floor at which radios ignore it.
class BuildingsLossModel final : public StatelessLossModel
{
  public:
    BuildingsLossModel(const Buildings& buildings, const double& floor)
        : m_buildings(buildings),
          m_floor(floor)
    {
    }

  private:
    double RxPower(double power, const Path& one, const Path& other) const override
    {
        return m_buildings.RxPower(power, one.Position(), other.Position(), m_floor);
    }

    const Buildings& m_buildings;
    const double& m_floor;
};

/// A model that changes what another one gives in a special case.
class LossModelWrapper : public ns3::PropagationLossModel
{
  public:
    explicit LossModelWrapper(ns3::Ptr<ns3::PropagationLossModel> model)
        : m_model(model)
    {
    }

  protected:
    ns3::Ptr<ns3::PropagationLossModel> m_model;

  private:
    int64_t DoAssignStreams(int64_t stream) override
    {
        return m_model->AssignStreams(stream);
    }
};

/// Some of ns-3's models give no finite power between two devices in one place, and the PHY then aborts.
class ZeroDistanceLossModel final : public LossModelWrapper
{
    using LossModelWrapper::LossModelWrapper;

    double DoCalcRxPower(double power, ns3::Ptr<ns3::MobilityModel> a, ns3::Ptr<ns3::MobilityModel> b) const override
    {
        double received = m_model->CalcRxPower(power, a, b);
        return received < INFINITY || a->GetDistanceFrom(b) > 0 ? received : power;
    }
};

/// Nothing gets to or from an absent device. ns-3 knows nothing of absence, and would let such a device go on routing.
class AbsenceLossModel final : public LossModelWrapper
{
    using LossModelWrapper::LossModelWrapper;

    double DoCalcRxPower(double power, ns3::Ptr<ns3::MobilityModel> a, ns3::Ptr<ns3::MobilityModel> b) const override
    {
        auto isPresent = [](auto& path) { return static_cast<const TrajectoryMobilityModel&>(*path).IsPresentNow(); };
        return isPresent(a) && isPresent(b) ? m_model->CalcRxPower(power, a, b) : -1000;
    }
};

} // namespace hyperprism
