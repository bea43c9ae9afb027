// All that we use of the private members of ns-3's Wi-Fi. It ties the parked engine to the pinned version of ns-3.
//
// The parked engine takes the place of ns-3's receive path, for which ns-3 has no interface. So it has to draw from the
// PHY's random stream, and keep the MAC's view of the medium.
#pragma once

#include "ns3/nstime.h"
#include "ns3/txop.h"

namespace ns3
{
class ErrorRateModel;
class PreambleDetectionModel;
class RngStream;
class WifiMac;
class WifiPhy;
class WifiTxVector;
} // namespace ns3

namespace hyperprism
{

/// What a PHY decides its receptions with.
struct PhyInternals
{
    explicit PhyInternals(ns3::WifiPhy& phy);

    /// Move the random stream on by so many draws, in a time that grows with the logarithm of their number.
    void SkipDraws(uint64_t draws);

    ns3::RngStream* random;
    const ns3::ErrorRateModel* errorRate;
    const ns3::PreambleDetectionModel* preambleDetection;
    double noiseFigure; // as a ratio
    bool sniffed;       // whether a pcap file wants what it receives
};

/// A MAC's backoff and its view of the medium. ns-3 moves some of these as it initialises the MAC at time 0.
struct MacInternals
{
    explicit MacInternals(ns3::WifiMac& mac);

    const uint32_t* backoffSlots;
    const ns3::Txop::ChannelAccessStatus* access;
    ns3::Time *busyEnd, *rxStart, *rxEnd, *navEnd;
    bool* rxWasOk;
    bool promiscuous;
};

/// Tell the MAC that a payload begins, which extends its wait for an acknowledgement.
void FireRxPayloadBegin(ns3::WifiPhy& phy, const ns3::WifiTxVector& txVector, ns3::Time duration);

} // namespace hyperprism
