// The loss models that ns-3 lacks. They work on stations that have a TrajectoryMobilityModel.
#pragma once

#include "ns3/propagation-loss-model.h"

namespace hyperprism
{

/// Log-normal shadowing. Each pair has an independent normal value at every `distance` metres that its two ends have
/// moved. The values come from a hash, so both directions and all blocks agree with no memory and no draw from ns-3's
/// streams.
class ShadowingLossModel final : public ns3::PropagationLossModel
{
  public:
    ShadowingLossModel(double sigma, double distance, uint64_t seed);

  private:
    double DoCalcRxPower(double power, ns3::Ptr<ns3::MobilityModel> a, ns3::Ptr<ns3::MobilityModel> b) const override;
    int64_t DoAssignStreams(int64_t) override;

    double m_sigma, m_distance;
    uint64_t m_seed;
};

/// A model that changes what another one gives in a special case.
class LossModelWrapper : public ns3::PropagationLossModel
{
  public:
    explicit LossModelWrapper(ns3::Ptr<ns3::PropagationLossModel> model);

  protected:
    ns3::Ptr<ns3::PropagationLossModel> m_model;

  private:
    int64_t DoAssignStreams(int64_t stream) override;
};

/// Some of ns-3's models give no finite power between two devices in one place, and the PHY then aborts.
class ZeroDistanceLossModel final : public LossModelWrapper
{
  public:
    using LossModelWrapper::LossModelWrapper;

  private:
    double DoCalcRxPower(double power, ns3::Ptr<ns3::MobilityModel> a, ns3::Ptr<ns3::MobilityModel> b) const override;
};

/// Nothing gets to or from an absent device. ns-3 knows nothing of absence, and would let such a device go on routing.
class AbsenceLossModel final : public LossModelWrapper
{
  public:
    using LossModelWrapper::LossModelWrapper;

  private:
    double DoCalcRxPower(double power, ns3::Ptr<ns3::MobilityModel> a, ns3::Ptr<ns3::MobilityModel> b) const override;
};

} // namespace hyperprism
