#pragma once

#include "wifi-network.h"

#include <string>

namespace ns3
{
class WifiMpdu;
}

namespace hyperprism
{

/// Cuts gossip messages into frames, hands them to the MAC, and notes each frame's fate at each receiver.
///
/// A fate is a letter of FATES in the bridge's report: + delivered, w weak, c collision, h half-duplex, e expired, and
/// o off.
class GossipSimulation final : private TransmissionObserver, private ReceptionObserver
{
  public:
    GossipSimulation(WifiNetwork& network, const Framing& framing, const int64_t* frameBytes, int frames);
    ~GossipSimulation() override;
    void Run(const Message* messages, int count);

    // Filled by Run.
    Rows<MessageResult> results;
    Rows<Delivery> deliveries;
    const char* fates = ""; // for each delivery, a letter for each frame

  private:
    struct Reception;
    struct MessageState;
    struct DeviceState;

    struct FrameId
    {
        int message = -1, index = 0;
    };

    void Send(int index);
    void SelectListeners(int device, const Message& message);
    void NotifyTransmission(int sender, const ns3::WifiPsdu& psdu, int64_t duration) override;
    void NotifySignal(int receiver, uint64_t packet, double power, int64_t start, int64_t end) override;
    void NotifyFrame(int receiver, uint64_t packet, int64_t now) override;
    void NotifyAcked(ns3::Ptr<const ns3::WifiMpdu> mpdu);
    void CollectDeliveries(int index);
    FrameId FindFrame(uint64_t packet) const;
    Reception& ReceptionOf(int message, int receiver);
    double Deadline(const Message& message) const;

    WifiNetwork& m_network;
    Framing m_framing;
    std::vector<int64_t> m_frameBytes;
    std::vector<MessageState> m_messages;
    std::vector<DeviceState> m_devices;
    uint32_t m_firstPacket;
    std::vector<FrameId> m_frames; // by packet uid, from the first
    std::vector<MessageResult> m_results;
    std::vector<Delivery> m_deliveries;
    std::string m_fates;
};

} // namespace hyperprism
