#pragma once

#include "ip-network.h"

#include <string>
#include <unordered_map>

namespace ns3
{
class Socket;
class UniformRandomVariable;
} // namespace ns3

namespace hyperprism
{

/// Rounds with a server: one broadcast of the model, then repairs and uploads by UDP with retry.
///
/// A sender paces its chunks. The last of a burst asks for a bitmap of what is missing, and those chunks are the next
/// burst. A sender that gets no answer asks again with an empty chunk, which is also how a repair begins.
class ServerSimulation final : private TransmissionObserver
{
  public:
    ServerSimulation(WifiNetwork& wifi, IpNetwork& ip, const ServerSetup& setup);
    ~ServerSimulation() override;
    void Run(const Selection* selections, int count);

    // Filled by Run. Each selection has a download and then an upload.
    Rows<TransferResult> results;
    const char* fates = "";          // for each transfer, a letter for each chunk
    Rows<RoutingBytes> routingBytes; // by round, then by device

  private:
    struct Transfer;
    struct Host;

    /// What a packet's header says. Its bytes are on the air, but are read from here.
    struct Datagram
    {
        Transfer* transfer;
        int chunk;
        bool asks;
        int burst;          // of a question, and of its answer
        std::string bitmap; // only in an answer
    };

    void BeginRound(int round);
    void EndRound();
    void BeginTransfer(Transfer& transfer);
    void AskForBitmap(Transfer* transfer);
    void QueueBurst(Transfer& transfer, const std::string& bitmap);
    void Queue(const Datagram& datagram);
    void SendNext(int device);
    bool Send(int from, int to, const Datagram& datagram, int bytes);
    void ReadSocket(int device, ns3::Ptr<ns3::Socket> socket);
    void Overhear(int device, const ns3::Packet& packet);
    void Receive(int device, const Datagram& datagram, int hops);
    void ReceiveChunk(Transfer& transfer, int chunk, int hops);
    void ReceiveBitmap(Transfer& transfer, const Datagram& answer);
    void Train(Transfer& download);
    void Upload(Transfer* upload, double ready);
    void NotifyTransmission(int sender, const Transmission& transmission) override;
    bool IsPresent(int device) const;
    double Now() const;

    WifiNetwork& m_wifi;
    IpNetwork& m_ip;
    ServerSetup m_setup;
    int m_round = 0; // 0 between rounds
    ns3::Ptr<ns3::UniformRandomVariable> m_jitter;
    std::vector<Host> m_hosts;
    std::vector<Transfer> m_transfers;                // a download, then its device's upload
    std::unordered_map<uint64_t, Datagram> m_packets; // by uid
    std::vector<TransferResult> m_results;
    std::string m_fates;
    std::vector<RoutingBytes> m_routingBytes;
};

} // namespace hyperprism
