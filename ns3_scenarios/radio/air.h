// The per-frame path of gossip: cut messages into frames, hand them to the MAC, and note each frame's fate.
#pragma once
#pragma clang fp contract(off) // as in legs.h

#include "medium.h"

#include <set>
#include <string>
#include <unordered_map>

namespace hyperprism
{
using namespace ns3;

class Air : public Medium
{
  public:
    // Set before Run.
    double reach = INFINITY; // metres beyond which no signal has any effect
    int needed = 1;          // how many distinct frames make a message whole
    int distinct = 1;        // how many frames there are before they repeat

    // Filled by Run.
    std::vector<double> bytesOnAir; // for each message
    std::vector<double> ackedAt;    // for each message
    std::vector<double> hearings;   // message, receiver, addressed, distance, power, arrived, heard
    std::string fates;              // for each hearing, a letter for each frame

    Air(double origin, double period, int firstRound, int rounds, const double* frameSizes, int frames)
        : Medium(origin, period, firstRound, rounds),
          m_sizes(frameSizes, frameSizes + frames)
    {
    }

    // Rows of: number, sender, sent, expires, whether it is reported or only interferes, and the destination or -1.
    void Run(const double* messages, int count, double frameSeconds, double end)
    {
        m_frameSeconds = frameSeconds;
        for (int i = 0; i < count; ++i)
        {
            const double* row = messages + 6 * i;
            m_messages.push_back({uint64_t(row[0]), int(row[1]), row[2], row[3], row[4] != 0, int(row[5])});
            Simulator::Schedule(Seconds(row[2] - m_origin), &Send, this, i);
        }
        bytesOnAir.assign(count, 0);
        ackedAt.assign(count, NAN);
        Play(end);
        Conclude();
    }

  private:
    struct Hearing
    {
        std::string fates;
        bool addressed = false;
        int got = 0;
        double distance, power, arrived = NAN, heard = NAN;
    };

    struct Message
    {
        uint64_t number;
        int sender;
        double sent, expires;
        bool reported;
        int destination;
        std::map<int, std::pair<double, double>> onAir; // start and end of each frame's latest attempt
        std::set<int> acked;
        std::map<int, Hearing> hearings;
    };

    struct Frame
    {
        int message, index;
    };

    void Listen(int index) override
    {
        Station& station = m_stations[index];
        station.device->GetMac()->TraceConnectWithoutContext("AckedMpdu", MakeBoundCallback(&Acked, this));
        station.sensitivity = station.phy->GetRxSensitivity() + 10 * std::log10(station.phy->GetChannelWidth() / 20.0);
        station.device->SetReceiveCallback(MakeBoundCallback(&Received, this, index));
        station.phy->TraceConnectWithoutContext("SignalArrival", MakeBoundCallback(&Arrived, this, index));
        station.phy->TraceConnectWithoutContext("PhyTxPsduBegin", MakeBoundCallback(&Sending, this, index));
    }

    const Frame* Find(uint64_t uid) const
    {
        auto found = m_frames.find(uid);
        return found == m_frames.end() ? nullptr : &found->second;
    }

    Hearing& HearingOf(Message& message, int receiver)
    {
        auto [place, fresh] = message.hearings.try_emplace(receiver);
        if (fresh)
        {
            place->second.fates.assign(m_sizes.size(), 'w');
            place->second.distance = m_stations[message.sender].path->GetDistanceFrom(m_stations[receiver].path);
            place->second.power = MeanPower(message.sender, receiver);
        }
        return place->second;
    }

    // A channel visits every radio on it for every frame, so each message gets one with only those it can affect.
    void Retune(Station& station, const Message& message)
    {
        station.channel = NewChannel();
        double far = reach + station.path->Roaming(message.expires);
        for (const Station& other : m_stations)
        {
            if (&other != &station && other.path->TimePresent(message.sent, message.expires) > 0 &&
                station.path->GetDistanceFrom(other.path) <= far + other.path->Roaming(message.expires))
            {
                station.channel->Add(other.phy);
            }
        }
        station.phy->SetChannel(station.channel);
    }

    static void Send(Air* self, int index)
    {
        Message& message = self->m_messages[index];
        Station& sender = self->m_stations[message.sender];
        self->Retune(sender, message);
        sender.message = index;
        Address address = sender.device->GetBroadcast();
        if (message.destination >= 0)
        {
            // It will send acknowledgements.
            self->Retune(self->m_stations[message.destination], message);
            address = self->m_stations[message.destination].device->GetAddress();
        }
        for (int other = 0; message.reported && other < self->m_devices; ++other)
        {
            if (message.destination >= 0
                    ? other == message.destination
                    : other != message.sender && self->m_stations[other].path->Present(message.sent, message.sent) &&
                          self->MeanPower(message.sender, other) >= self->threshold)
            {
                self->HearingOf(message, other).addressed = true;
            }
        }

        // The last frame must end, not start, before the message expires or its sender leaves.
        double left = self->Deadline(message) - self->m_frameSeconds - message.sent;
        for (int frame = 0; left > 0 && frame < int(self->m_sizes.size()); ++frame)
        {
            // AddPaddingAtEnd would leave whatever was in memory, and pcap files would show it.
            std::vector<uint8_t> bytes(self->m_sizes[frame]);
            for (int i = 0; i < 8; ++i)
            {
                bytes[i] = (message.number << 16 | frame) >> (56 - 8 * i);
            }
            auto packet = Create<Packet>(bytes.data(), bytes.size());
            self->m_frames[packet->GetUid()] = {index, frame};
            sender.device->Send(packet, address, EXPERIMENTAL_ETHERTYPE);
        }
        // The queue's own MaxDelay does not remove frames at a deadline.
        Simulator::Schedule(Seconds(std::max(left, 0.0)), &WifiMacQueue::Flush, sender.queue);
    }

    double Deadline(const Message& message) const
    {
        for (const auto& span : m_stations[message.sender].path->spans)
        {
            if (span.entry <= message.sent && message.sent <= span.exit)
            {
                return std::min(span.exit, message.expires);
            }
        }
        return message.sent;
    }

    static void Sending(Air* self, int index, WifiConstPsduMap psdus, WifiTxVector txVector, double)
    {
        Station& station = self->m_stations[index];
        Time duration = WifiPhy::CalculateTxDuration(psdus, txVector, station.phy->GetPhyBand());
        station.sendingUntil = Simulator::Now() + duration;
        for (const Signal& signal : station.signals)
        {
            if (signal.fate && signal.end > Simulator::Now())
            {
                *signal.fate = 'h';
            }
        }
        const auto& psdu = psdus.begin()->second;
        const Frame* frame = self->Find(psdu->GetPayload(0)->GetUid());
        if (!psdu->GetAddr1().IsGroup())
        {
            // ns-3 knows nothing of absence, and would let a device that has left go on answering.
            bool present = station.path->Present(self->Now(), self->Now());
            station.phy->SetChannel(present && station.channel ? station.channel : self->NewChannel());
            if (!present)
            {
                return;
            }
        }
        if (frame)
        {
            Message& message = self->m_messages[frame->message];
            station.message = frame->message;
            message.onAir[frame->index] = {self->Now(), self->Now() + duration.GetSeconds()};
            self->bytesOnAir[frame->message] += psdu->GetSize();
            // A frame's fate is that of its last attempt.
            auto heard = message.hearings.find(message.destination);
            if (heard != message.hearings.end() && heard->second.fates[frame->index] != '+')
            {
                heard->second.fates[frame->index] = 'w';
            }
        }
        else if (auto to = self->m_byAddress.find(psdu->GetAddr1()); to != self->m_byAddress.end())
        {
            // An acknowledgement counts for the message that it serves.
            int theirs = self->m_stations[to->second].message;
            int served = theirs >= 0 && self->m_messages[theirs].destination == index ? theirs : station.message;
            if (served >= 0)
            {
                self->bytesOnAir[served] += psdu->GetSize();
            }
        }
    }

    static void Acked(Air* self, Ptr<const WifiMpdu> mpdu)
    {
        if (const Frame* frame = self->Find(mpdu->GetPacket()->GetUid()))
        {
            auto& acked = self->m_messages[frame->message].acked;
            if (acked.insert(frame->index % self->distinct).second && int(acked.size()) == self->needed)
            {
                self->ackedAt[frame->message] = self->Now();
            }
        }
    }

    // ns-3 does not tell a collision from a channel error, so overlaps are noted here. Received overrules the letter.
    static void Arrived(Air* self, int index, Ptr<const WifiPpdu> ppdu, double power, Time duration)
    {
        Station& station = self->m_stations[index];
        if (power < station.sensitivity)
        {
            return;
        }
        Time now = Simulator::Now();
        std::erase_if(station.signals, [&](const Signal& signal) { return signal.end <= now; });
        for (const Signal& signal : station.signals)
        {
            if (signal.fate && *signal.fate == 'w')
            {
                *signal.fate = 'c';
            }
        }
        char* fate = nullptr;
        const Frame* frame = power < self->threshold ? nullptr : self->Find(ppdu->GetPsdu()->GetPayload(0)->GetUid());
        Message* message = frame ? &self->m_messages[frame->message] : nullptr;
        if (message && message->reported && (message->destination < 0 || message->destination == index))
        {
            // A frame that got through is sent again if its acknowledgement was lost.
            if (char& letter = self->HearingOf(*message, index).fates[frame->index]; letter != '+')
            {
                letter = now < station.sendingUntil ? 'h' : station.signals.empty() ? 'w' : 'c';
                fate = &letter;
            }
        }
        station.signals.push_back({now + duration, fate});
    }

    static bool Received(Air* self, int index, Ptr<NetDevice>, Ptr<const Packet> packet, uint16_t, const Address&)
    {
        const Frame* frame = self->Find(packet->GetUid());
        if (!frame || !self->m_messages[frame->message].reported)
        {
            return true;
        }
        Message& message = self->m_messages[frame->message];
        auto [start, end] = message.onAir[frame->index];
        if (!self->m_stations[index].path->Present(start, end))
        {
            return true;
        }
        Hearing& hearing = self->HearingOf(message, index);
        bool known = false;
        for (int copy = frame->index - self->distinct; copy >= 0; copy -= self->distinct)
        {
            known |= hearing.fates[copy] == '+';
        }
        hearing.fates[frame->index] = '+';
        if (!known)
        {
            hearing.heard = self->Now();
            if (++hearing.got == self->needed)
            {
                hearing.arrived = self->Now();
            }
        }
        return true;
    }

    void Conclude()
    {
        for (size_t index = 0; index < m_messages.size(); ++index)
        {
            Message& message = m_messages[index];
            char unsent = Deadline(message) < message.expires ? 'o' : 'e';
            for (auto& [receiver, hearing] : message.hearings)
            {
                if (!hearing.addressed && hearing.got == 0)
                {
                    continue;
                }
                for (size_t frame = 0; frame < m_sizes.size(); ++frame)
                {
                    auto sent = message.onAir.find(frame);
                    if (sent == message.onAir.end())
                    {
                        hearing.fates[frame] = unsent;
                    }
                    else if (hearing.fates[frame] != '+' &&
                             !m_stations[receiver].path->Present(sent->second.first, sent->second.second))
                    {
                        hearing.fates[frame] = 'o';
                    }
                }
                fates += hearing.fates;
                hearings.insert(hearings.end(),
                                {double(index), double(receiver), double(hearing.addressed), hearing.distance,
                                 hearing.power, hearing.arrived, hearing.heard});
            }
        }
    }

    double m_frameSeconds = 0;
    std::vector<int> m_sizes;
    std::vector<Message> m_messages;
    std::unordered_map<uint64_t, Frame> m_frames;
};

} // namespace hyperprism
