#pragma once

#include "frame.h"

#include <vector>

namespace hyperprism
{

/// A frame at one antenna.
struct Signal
{
    const Frame* frame = nullptr;
    int64_t start = 0;
    double watts = 0, dbm = 0;

    int64_t End() const
    {
        return start + frame->format->duration;
    }
};

/// The total power at one antenna over time. It follows ns-3's InterferenceHelper, down to the order in which powers
/// are added, because rounding can decide a frame.
class InterferenceTimeline
{
  public:
    explicit InterferenceTimeline(double noiseWatts);

    /// Add a signal that starts now. While the radio is receiving, the past is kept.
    void Add(const Signal& signal, bool receiving);

    /// When the total power first falls under the threshold. That is `now` if it is under it already.
    int64_t BusyUntil(int64_t now, double thresholdWatts) const;

    /// The SINR just before now, as a ratio.
    double Sinr(const Signal& signal, int64_t now) const;

    /// The chance that the signal has no error between these two times.
    double SuccessRate(const Signal& signal, int64_t from, int64_t until, const ChunkSuccessRate& chunk) const;

  private:
    struct Change
    {
        int64_t time;
        double watts;   // the total from then on
        uint64_t frame; // the serial of the frame whose start or end it is
    };

    /// The index of the last change up to and including this time.
    size_t LastUpTo(int64_t time) const;

    double m_noiseWatts;
    std::vector<Change> m_changes{{0, 0, 0}};
    // What ns-3 takes for the interference as a frame begins. On the Yans PHY it does not update this while a preamble
    // is being detected, so a frame that began a little earlier is ignored until the next change.
    double m_firstWatts = 0;
};

} // namespace hyperprism
