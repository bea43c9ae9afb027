#pragma once

#include "ns3/error-rate-model.h"
#include "ns3/wifi-tx-vector.h"

namespace hyperprism
{

/// The chance that a stretch of a frame's header or payload has no error, by ns-3's own error-rate model.
class ChunkSuccessRate
{
  public:
    ChunkSuccessRate(const ns3::ErrorRateModel& model,
                     ns3::WifiMode mode,
                     const ns3::WifiTxVector& txVector,
                     ns3::WifiPpduField field);

    /// The SINR is a ratio.
    double operator()(double sinr, int64_t nanoseconds) const
    {
        return sinr >= m_certainSinr ? 1 : Calculate(sinr, nanoseconds);
    }

  private:
    double Calculate(double sinr, int64_t nanoseconds) const;
    double AskModel(double sinr, uint64_t bits) const;

    const ns3::ErrorRateModel* m_model;
    ns3::WifiMode m_mode;
    ns3::WifiTxVector m_txVector;
    ns3::WifiPpduField m_field;
    uint64_t m_bitsPerSecond;
    double m_certainSinr; // from here on the model gives exactly 1, for any length
};

} // namespace hyperprism
