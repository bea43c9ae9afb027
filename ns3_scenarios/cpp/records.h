// The structs that cross between Python and C++. Python reads their fields as the columns of a table, so each field is
// an int64_t or a double, and is named as its column is. Times are the run's, in seconds, and powers are in dBm.
#pragma once

#include <cstdint>

namespace hyperprism
{

/// A table of results. It belongs to the object that made it.
template <typename Record>
struct Rows
{
    const Record* first = nullptr;
    int64_t count = 0;

    template <typename Records>
    void operator=(const Records& records)
    {
        first = records.data();
        count = records.size();
    }
};

/// A place at which a mobility model starts, with the first of its random streams.
struct StartPosition
{
    double x, y;
    int64_t stream;
};

/// A mobility model's new position and velocity.
struct CourseChange
{
    int64_t device;
    double time, x, y, z, vx, vy, vz;
};

/// The rounds that one simulation covers. From `threshold` on, it describes the radios as they are set up.
struct Block
{
    double start, end; // ns-3's clock is 0 at the start
    double period;
    int64_t first_round, rounds;
    int64_t devices;   // the stations after these are background senders
    double threshold;  // the mean power from which a pair is in range
    double reach;      // metres beyond which no signal has any effect, or infinity
    double link_reach; // metres beyond which no pair is in range, or infinity
    double link_step;  // metres that a pair moves between two looks at its link, or 0 if links are not traced
};

enum PathLoss
{
    NAMED,      // one of ns-3's models that has a name of ours
    BY_TYPE_ID, // any other of ns-3's
    TABLE,
    WINNER_B1,
    TWO_RAY_INTERFERENCE,
    V2V_URBAN,
    V2V_HIGHWAY
};

/// The path loss model, and what is added to it.
struct Propagation
{
    int64_t model, model_seed; // a PathLoss
    double frequency, antenna_height, clutter_height;
    int64_t probe_draws; // how many values of the loss model make a mean
    double shadowing, shadowing_distance;
    int64_t shadowing_seed;
    double coherence_time, coherence_distance; // block fading has one of them, and the other is 0
    double nakagami_m, fading_sigma;           // an m of 0 stands for log-normal fading
    int64_t fading_seed;
};

/// A row of a table of path losses, with the common logarithm of its distance in metres.
struct LossPoint
{
    double log_distance, loss;
};

/// An edge of a building's outline or of a courtyard.
struct Wall
{
    int64_t building;
    double x1, y1, x2, y2;
};

/// A radio. Its legs and spans follow those of the station before it.
struct StationSetup
{
    double tx_power, rate;
    int64_t legs, spans;
};

/// The power and the rate at which a station sends, with what follows from them.
struct Tuning
{
    double tx_power, rate;                          // the rate is in Mb/s
    double threshold, reach, link_reach, link_step; // as in a Block
    double extra_watts;                             // what sending draws beyond what it does as the station is set up
};

/// A straight piece of a path. The odometer gives the metres moved before it.
struct Leg
{
    double time, x, y, z, vx, vy, vz, odometer;
};

/// A time for which a device is present.
struct Span
{
    double entry, exit;
};

/// A pair that is in range as a round ends.
struct Link
{
    int64_t round, sender, receiver;
    double rx_power;
};

/// Two devices come into range of each other, or leave it.
struct LinkChange
{
    int64_t round, device, other;
    double time;
    int64_t linked;
    int64_t moved; // otherwise one of them came or went, or the run began
};

/// The seconds of one round that a device spent sending, receiving, sensing a busy channel, and present.
struct RadioTime
{
    int64_t round, device;
    double tx_time, rx_time, busy_time, present_time;
    double extra_tx_energy; // the joules of Tuning::extra_watts
};

/// How gossip cuts a message of one size into frames.
struct Framing
{
    int64_t needed;       // how many distinct frames make a message whole
    int64_t distinct;     // how many frames there are before they repeat
    double longest_frame; // seconds by which a frame has ended and reached its receivers
    int64_t captured;     // whether a pcap file will show the frames' bytes
};

/// A gossip message. One that is not reported only interferes.
struct Message
{
    int64_t message, sender;
    int64_t destination; // -1 for a broadcast
    int64_t reported;
    int64_t framing; // as AddFraming numbered it
    int64_t tuning;  // as AddTuning numbered it, or -1 for the one that its sender was set up with
    double sent_at, expires_at;
};

/// What the sender of a gossip message saw.
struct MessageResult
{
    int64_t message, bytes_on_air;
    double acked_at;
};

/// What became of a gossip message at one receiver.
struct Delivery
{
    int64_t index; // of the message, among the results
    int64_t receiver, addressed;
    double distance, rx_power, arrived_at, heard_at;
};

/// What a device learns in a closed loop: that a message has arrived whole, or that its own has left or expired.
struct Notification
{
    double time;
    int64_t message;
    int64_t receiver; // -1 for the sender
    double rx_power;
    int64_t acknowledged;
};

/// A receiver has got only some of a message's frames, and no more will come.
struct Part
{
    double time;
    int64_t message, receiver;
    double rx_power;
    int64_t frames; // how many letters its fates have
};

/// For how many seconds so far a device has sent, or had a signal from within range on its antenna.
struct BusyTime
{
    double busy_time;
};

/// The sidelink's resource pool, and how its stations select from it.
struct SidelinkSetup
{
    int64_t is_nr, seed;
    int64_t slot; // nanoseconds. LTE calls it a subframe
    int64_t resource_blocks, subchannels, subchannel_size;
    int64_t period, background_period; // of reservations, in slots
    int64_t retransmissions, sensing, congestion_control, in_band_emission;
    double keep_probability, rsrp_threshold;
    double noise;             // on one subchannel
    double sensitivity;       // a weaker signal is not decoded
    double floor;             // a weaker signal is ignored altogether
    double control_sinr;      // the dB from which a control message is decoded
    int64_t loss_by_distance; // this and the next are as in FramePowers
    double fading_sigma;
    double background_interval;
    int64_t background_bytes;
};

/// A transport block at one rate on so many subchannels.
struct BlockFormat
{
    double rate;
    int64_t subchannels, bytes;
    double data_noise, control_noise; // the power of the whole signal at which that part has an SNR of 0 dB
    double subcarrier_share;          // of the power, on one subcarrier of the data
    double sinr;                      // the dB that are added to those of each ErrorPoint
    double evm;                       // the error vector magnitude of its modulation
};

/// The block error rate at an SINR in dB.
struct ErrorPoint
{
    double sinr, bler;
};

/// A station's choice of a sidelink resource, which it first uses at `first_use`.
struct ResourceSelection
{
    int64_t station;
    double time, first_use;
    int64_t subchannel, counter;
    double rsrp_threshold; // as far as it had to be raised
};

/// How a server and its devices exchange the model.
struct ServerSetup
{
    int64_t server, routed, overhear;
    int64_t chunk_bytes, header_bytes, down_bytes, up_bytes;
    double gap; // seconds from a chunk to the next, for each hop that it has to go
    double timeout, longest_delay, lifetime;
};

/// A device that the server selects in a round. The server itself has one in each round.
struct Selection
{
    int64_t round, device;
    double training; // seconds
    double draw;     // from 0 to 1, for the delay of its upload
};

/// What became of a download or an upload.
struct TransferResult
{
    double sent_at, arrived_at, heard_at, acked_at, hops, distance, rx_power, bytes_on_air;
};

/// What a device sent in a round that served no transfer.
struct RoutingBytes
{
    int64_t routing_bytes;
};

} // namespace hyperprism
