#pragma once

#include "gossip-simulation.h"

namespace hyperprism
{

/// Gossip whose messages are decided as it goes. It pauses whenever a device's reaction could reach the air.
///
/// What happens does not depend on where it pauses, nor on how long before its time a message is added.
class ClosedLoopSimulation final : public GossipSimulation
{
  public:
    ClosedLoopSimulation(Technology& network, double reaction);

    /// None may be due before the last pause.
    void Add(const Message* messages, int count);

    /// From this time on, the device's links and acknowledgements have the tuning of this number, as in a Message.
    void Retune(int device, double time, int tuning);

    /// These legs replace the device's path from the start of the first one on.
    void Steer(int device, const Leg* legs, int count);

    /// Simulate until just before this time, or until one reaction after the first notification if that is sooner. The
    /// result is where it paused. The flags say what the devices are notified of.
    double RunUntil(double time, bool deliveries, bool departures, bool inParts);

    void MeasureBusyTimes();

    Rows<Notification> notifications; // since the last pause
    Rows<Part> parts;
    const char* partFates = "";
    double quietUntil = 0;    // before this, none of the messages added so far can cause another notification
    Rows<BusyTime> busyTimes; // by device

  private:
    struct Occupancy
    {
        int64_t total = 0, until = 0;
    };

    void PauseAt(double time);
    void ChangeAt(double time, std::function<void()> change);
    void SendDue();
    void BoundDelay(int sender, double until);
    void BoundDelaysAnew();
    void Notify(Notification notification);
    void NotifyParts(const MessageState* message);
    void PauseForReaction();
    void FinishMessage(const MessageState* message);
    void OccupyIfInRange(int receiver, uint64_t packet, double power, int64_t start, int64_t end);
    void Occupy(int device, int64_t start, int64_t end);
    void NotifyTransmission(int sender, const Transmission& transmission) override;
    void NotifySignal(int receiver, uint64_t packet, double power, int64_t start, int64_t end) override;
    void NotifyFate(int receiver, uint64_t packet, double power, int64_t start, int64_t end, char fate) override;
    void NotifyOutcome(uint64_t packet, bool acked) override;
    void NotifyAcknowledgement(uint64_t packet) override;
    void NotifyDelivery(const Message& message, int receiver, const Reception& reception) override;
    void Withdraw(const MessageState* message) override;

    double m_reaction;
    double m_pause = 0;
    double m_longestDelay = 0; // that any signal so far can have had
    bool m_notifyDeliveries = false, m_notifyDepartures = false, m_notifyParts = false;
    int m_inFlight = 0;              // the messages that have left, and whose last frames may still be on their way
    std::set<int64_t> m_pauseEvents; // when those are that have been scheduled
    std::map<int64_t, std::map<int64_t, Message>> m_due;     // by ns-3's time, then by number
    std::multimap<int64_t, std::function<void()>> m_changes; // by ns-3's time, then in the order of their coming
    std::vector<double> m_lastExpiries;                      // of each device's messages so far
    std::map<int64_t, int> m_framesLeft;                     // by number, of the messages that have not left yet
    std::vector<Occupancy> m_occupancies;
    std::vector<Notification> m_notifications;
    std::vector<Part> m_parts;
    std::string m_partFates;
    std::vector<BusyTime> m_busyTimes;
};

} // namespace hyperprism
