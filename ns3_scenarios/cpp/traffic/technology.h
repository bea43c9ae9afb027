// Between a radio technology and the traffic that it carries. Times are ns-3's, in nanoseconds, and `packet` is a
// packet's uid.
#pragma once

#include "propagation/medium.h"

#include "ns3/packet.h"

#include <functional>
#include <optional>

namespace hyperprism
{

/// A frame that a device begins to send.
struct Transmission
{
    uint64_t packet;
    int64_t bytes, duration;
    int destination; // a device, or -1
    bool isBroadcast, isAck;
    bool willRepeat = false;                        // a blind retransmission will follow
    std::optional<uint64_t> answers = std::nullopt; // the packet that was given to Technology::Acknowledge
};

/// Is told what the devices send.
class TransmissionObserver
{
  public:
    virtual ~TransmissionObserver() = default;
    virtual void NotifyTransmission(int sender, const Transmission& transmission) = 0;
};

/// Is told what reaches the devices, and takes the place of the layers above the MAC.
class ReceptionObserver
{
  public:
    virtual ~ReceptionObserver() = default;

    /// A signal above the radio's sensitivity has begun, with this power in dBm.
    virtual void NotifySignal(int receiver, uint64_t packet, double power, int64_t start, int64_t end) = 0;

    /// In place of NotifySignal, from a technology that knows why a frame is lost: a signal has ended with this fate.
    virtual void NotifyFate(int receiver, uint64_t packet, double power, int64_t start, int64_t end, char fate) = 0;

    /// The MAC has handed a frame up.
    virtual void NotifyFrame(int receiver, uint64_t packet, int64_t now) = 0;

    /// The sender of a unicast frame has had its acknowledgement, or has given up.
    virtual void NotifyOutcome(uint64_t packet, bool acked) = 0;

    /// What Technology::Acknowledge sent for this packet has arrived.
    virtual void NotifyAcknowledgement(uint64_t packet) = 0;
};

/// Radios on a medium. A subclass decides who may send and what is decoded, and this adds up how long each is busy.
class Technology : public Medium
{
  public:
    explicit Technology(const Block& block);

    /// Call this once the traffic is scheduled, and then Run.
    void Connect(TransmissionObserver& transmissions, ReceptionObserver* receptions);

    /// Call this before a frame or a station gets another tuning than the one that was set up.
    void EnableTuning();

    /// Simulate until ns-3 is stopped. Another call goes on from there.
    virtual void Run() = 0;

    /// Queue a frame for a device, or for all if the destination is -1. Each attempt has the power and the rate of this
    /// tuning. A frame of the technology's own, such as an acknowledgement, has the power of TuningOf. The frame will
    /// be withdrawn at the deadline.
    virtual void Send(int sender,
                      int destination,
                      ns3::Ptr<ns3::Packet> packet,
                      const Tuning& tuning,
                      int64_t deadline) = 0;

    /// This packet has made a unicast message whole at the receiver. A technology that does not acknowledge each frame
    /// tells the sender so, if it can before the deadline.
    virtual void Acknowledge(int /* receiver */, int /* sender */, uint64_t /* packet */, int64_t /* deadline */)
    {
    }

    /// Empty the sender's queue.
    virtual void Flush(int sender) = 0;

    /// Take the frames that are chosen out of the sender's queue. It holds at most `count` of them.
    virtual void Withdraw(int sender, size_t count, const std::function<bool(uint64_t packet)>& isChosen) = 0;

    /// From now on, what this station sends reaches only these others, which are in ascending order. Until the first
    /// call it reaches all.
    virtual void SetListeners(int /* sender */, const std::vector<int>& /* listeners */)
    {
    }

    /// Otherwise it finds the stations within reach itself, and knows which are absent.
    virtual bool NeedsListeners() const
    {
        return true;
    }

    /// Count a time of sending or receiving, times the factor, towards the device's rounds.
    void AddRadioTime(int device, double RadioTime::* column, int64_t start, double seconds, double factor = 1);

    /// By device, the rows of the round that holds this time. There are none outside the block.
    std::span<RadioTime> RadioTimesAt(double time);

    /// From now until then the device sends, receives, or senses that the channel is busy.
    void NotifyBusy(int device, int64_t now, int64_t until)
    {
        BusyPeriod& period = m_busyPeriods[device];
        if (now > period.until)
        {
            AddBusyTime(device, block.rounds);
            period.from = now;
        }
        period.until = std::max(period.until, until);
    }

    /// Fill the tables with the rounds after those of the last call, up to this one.
    void CollectRounds(int lastRound);

    Rows<RadioTime> radioTimes;

  protected:
    /// Begin to tell the observers.
    virtual void DoConnect() = 0;

    /// Some station is about to send at another power or rate than it was set up with. This is called at most once.
    virtual void DoEnableTuning()
    {
    }

    TransmissionObserver* m_transmissions = nullptr;
    ReceptionObserver* m_receptions = nullptr; // null if the traffic has layers above the MAC

  private:
    struct BusyPeriod
    {
        int64_t from = 0, until = 0;
    };

    void AddBusyTime(int device, int rounds);
    void AddTime(int device, double RadioTime::* column, double from, double until, int rounds, double factor = 1);

    bool m_isTunable = false;
    int m_collectedRounds = 0;
    std::vector<BusyPeriod> m_busyPeriods; // the latest of each device
    std::vector<RadioTime> m_radioTimes;   // by round, then by device
};

} // namespace hyperprism
