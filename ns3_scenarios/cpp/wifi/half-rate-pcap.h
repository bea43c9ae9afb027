#pragma once

#include <string>

namespace hyperprism
{

class WifiNetwork;

/// Write a pcap file of a 10 MHz channel. ns-3's own writer asks for the primary 20 MHz channel, and aborts where there
/// is none.
void EnableHalfRatePcap(const std::string& path, const WifiNetwork& network, int device);

} // namespace hyperprism
