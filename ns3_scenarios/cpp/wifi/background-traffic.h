#pragma once

namespace hyperprism
{

struct Station;

/// Have the station broadcast frames of this size as a Poisson process.
void StartBackgroundTraffic(const Station& station, double framesPerSecond, int frameBytes);

} // namespace hyperprism
