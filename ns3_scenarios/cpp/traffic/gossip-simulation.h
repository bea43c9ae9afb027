#pragma once

#include "technology.h"

#include <deque>
#include <map>
#include <set>
#include <string>

namespace hyperprism
{

/// Cuts gossip messages into frames, hands them to the MAC, and notes each frame's fate at each receiver.
///
/// A fate is a letter of FATES in the bridge's report: + delivered, w weak, c collision, h half-duplex, e expired, and
/// o off.
class GossipSimulation : protected TransmissionObserver, protected ReceptionObserver
{
  public:
    explicit GossipSimulation(Technology& network);
    ~GossipSimulation() override;

    /// The result is the number by which messages name this framing.
    int AddFraming(const Framing& framing, const int64_t* frameBytes, int frames);

    /// The result is the number by which messages name this tuning. A power of NaN is the one that the station has from
    /// its setup, which a user's own code may have changed.
    int AddTuning(int station, Tuning tuning);

    /// Simulate the whole block, with all its messages known in advance.
    void Run(const Message* messages, int count);

    /// Fill the tables with the next so many messages, which must have expired.
    void CollectMessages(int count);

    Rows<MessageResult> results;
    Rows<Delivery> deliveries;
    const char* fates = ""; // for each delivery, a letter for each frame

  protected:
    struct FrameSizes : Framing
    {
        std::vector<int64_t> bytes;
    };

    /// A message at one receiver. Times are ns-3's, and -1 stands for never.
    struct Reception
    {
        std::string fates;
        bool addressed = false;
        int distinctFrames = 0;
        double distance = NAN, meanPower = NAN;
        int64_t arrived = -1, heard = -1;
    };

    struct MessageState : Message
    {
        const FrameSizes* frames;
        const Tuning* sentWith;
        MessageResult result;
        std::vector<std::pair<double, double>> onAir; // the start and end of each frame's latest attempt, or NaN
        std::set<int> acked;
        std::map<int, Reception> receptions;
        int64_t withdrawal = 0; // when its frames leave the queue
    };

    struct FrameId
    {
        MessageState* message = nullptr;
        int index = 0;
    };

    MessageState& AddMessage(const Message& message);
    void Send(MessageState* message);
    FrameId FindFrame(uint64_t packet) const;

    /// The number is as in a Message.
    const Tuning& FindTuning(int station, int64_t number) const;

    /// Have signals followed for as far as this tuning carries them.
    void Cover(const Tuning& tuning);

    /// A path or the reach has changed, so the messages that are under way may get to other radios.
    void ReselectListeners();

    void NotifyTransmission(int sender, const Transmission& transmission) override;
    void NotifySignal(int receiver, uint64_t packet, double power, int64_t start, int64_t end) override;
    void NotifyFate(int receiver, uint64_t packet, double power, int64_t start, int64_t end, char fate) override;
    void NotifyOutcome(uint64_t packet, bool acked) override;
    void NotifyAcknowledgement(uint64_t packet) override;

    /// Take the message's frames out of its sender's queue.
    virtual void Withdraw(const MessageState* message);

    /// The message is whole at the receiver from now on.
    virtual void NotifyDelivery(const Message&, int /* receiver */, const Reception&)
    {
    }

    Technology& m_network;

  private:
    struct DeviceState;

    void SelectListeners(int device, Span during);
    void NotifyFrame(int receiver, uint64_t packet, int64_t now) override;
    void CollectDeliveries(MessageState& message, int index);
    void ForgetCollected();
    Reception& ReceptionOf(MessageState& message, int receiver);
    double Deadline(const Message& message) const;

    std::deque<FrameSizes> m_framings;
    std::deque<Tuning> m_tunings;
    std::deque<MessageState> m_messages; // from those that were collected last
    std::vector<DeviceState> m_devices;
    uint32_t m_firstPacket;
    std::vector<FrameId> m_frames; // by packet uid, from the first
    std::vector<MessageResult> m_results;
    std::vector<Delivery> m_deliveries;
    std::string m_fates;
};

} // namespace hyperprism
