#pragma once

#include "wifi/wifi-network.h"

#include "ns3/ipv4-address.h"

namespace hyperprism
{

/// IP on the devices: their addresses, and routes to and from a server that are computed from positions.
class IpNetwork
{
  public:
    /// The devices have their IP stacks already.
    IpNetwork(WifiNetwork& wifi, int server);

    /// From now on, give the devices' static routing tables the best paths to and from the server every so often.
    void ComputeRoutes(double everySeconds);

    /// Each device's next hop to the server, or -1, by Dijkstra's algorithm.
    std::vector<int> NextHops() const;

    static ns3::Ipv4Address AddressOf(int device);

  private:
    WifiNetwork& m_wifi;
    int m_server;
};

} // namespace hyperprism
