#pragma once

#include "medium.h"

#include <array>

namespace hyperprism
{

/// One frame's power at many stations, several times sooner than by asking the chain of loss models for each.
///
/// A path loss that follows from the distance alone is read from a table that the model itself has filled. Log-normal
/// fading for each frame, which the chain must then lack, is drawn from the frame's key.
class FramePowers
{
  public:
    struct Arrival
    {
        int station;
        float dbm;
    };

    FramePowers(Medium& medium, bool byDistance, double fadingSigma);

    /// At the stations within reach of the sender, now. The list holds until the next call.
    std::span<const Arrival> Of(int sender, double txPower, uint64_t key);

  private:
    /// The table has 2^FRACTION_BITS rows for each doubling of the squared distance.
    static constexpr int FRACTION_BITS = 6, LAYERS = 256;

    void Tabulate();
    double PathGain(double squaredMetres) const;
    double Normal(uint64_t key) const;
    double NormalAtEdge(uint64_t bits, double x) const;
    void Locate();

    Medium& m_medium;
    double m_fadingSigma;
    double m_height;             // the z at which the table holds
    std::vector<double> m_gains; // in dB, or empty
    std::array<double, LAYERS + 1> m_layers;
    double m_locatedAt = NAN;
    std::vector<std::array<double, 3>> m_places; // by station
    std::vector<Arrival> m_arrivals;
};

} // namespace hyperprism
