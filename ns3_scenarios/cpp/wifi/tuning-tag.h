#pragma once

#include "records.h"

#include "ns3/tag.h"

namespace hyperprism
{

/// Goes through the MAC's queue with a frame that has a power or a rate of its own.
class TuningTag final : public ns3::Tag
{
  public:
    explicit TuningTag(const Tuning& tuning)
        : txPower(tuning.tx_power),
          rate(tuning.rate)
    {
    }

    ns3::TypeId GetInstanceTypeId() const override;
    uint32_t GetSerializedSize() const override;
    void Serialize(ns3::TagBuffer buffer) const override;
    void Deserialize(ns3::TagBuffer buffer) override;
    void Print(std::ostream& stream) const override;

    double txPower, rate;
};

} // namespace hyperprism
