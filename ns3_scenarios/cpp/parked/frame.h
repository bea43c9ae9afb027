// Frames as the parked engine sees them. Times are ns-3's, in nanoseconds.
#pragma once

#include "chunk-success-rate.h"
#include "traffic/technology.h"

#include "ns3/wifi-psdu.h"

namespace hyperprism
{

/// What all frames of one rate and size have in common.
struct FrameFormat
{
    ns3::WifiTxVector txVector;
    int64_t headerStart, payloadStart, duration; // from the start of the preamble
    double payloadSeconds;
    ChunkSuccessRate header, payload;
};

struct Frame : Transmission
{
    const FrameFormat* format;
    ns3::Ptr<const ns3::WifiPsdu> psdu;
    uint64_t serial; // counts the transmissions from 1, as the uid of a PPDU does
    bool isControl;
    int64_t nav;       // for how long it reserves the medium after its end
    int64_t lastHeard; // when it ends at the farthest radio
};

} // namespace hyperprism
