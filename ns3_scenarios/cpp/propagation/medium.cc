#include "medium.h"

#include "loss-models.h"
#include "neighbour-grid.h"

#include "ns3/propagation-delay-model.h"

#include <algorithm>

namespace hyperprism
{
using namespace ns3;

Medium::Medium(const Block& block)
    : block(block),
      clock(block.start),
      m_reach(block.reach),
      m_linkReach(block.link_reach),
      m_linkStep(block.link_step)
{
}

Medium::~Medium() = default;

void Medium::SetBuildings(const Wall* walls, int count, double wallLoss, double indoorLoss)
{
    m_buildings = std::make_unique<Buildings>(std::span(walls, count), wallLoss, indoorLoss);
}

void Medium::SetLoss(ObjectFactory* pathLoss,
                     ObjectFactory* fading,
                     const Propagation& propagation,
                     const LossPoint* table,
                     int points)
{
    auto newSlowLoss = [&] {
        auto chain = pathLoss ? pathLoss->Create<PropagationLossModel>()
                              : NewPathLossModel(propagation, std::span(table, points), m_buildings.get());
        if (propagation.model == BY_TYPE_ID)
        {
            chain = CreateObject<ZeroDistanceLossModel>(chain);
        }
        if (propagation.shadowing > 0)
        {
            chain->SetNext(CreateObject<ShadowingLossModel>(propagation));
        }
        return chain;
    };
    loss = newSlowLoss();
    if (fading)
    {
        GetChain().back()->SetNext(fading->Create<PropagationLossModel>());
    }
    if (propagation.coherence_time > 0 || propagation.coherence_distance > 0)
    {
        GetChain().back()->SetNext(CreateObject<BlockFadingLossModel>(propagation, clock));
    }
    if (m_buildings)
    {
        GetChain().back()->SetNext(CreateObject<BuildingsLossModel>(*m_buildings, m_floor));
    }
    m_meanLoss = newSlowLoss();
    m_probeDraws = propagation.probe_draws;
    delay = CreateObject<ConstantSpeedPropagationDelayModel>();
}

NodeContainer Medium::AddStations(const StationSetup* setups, int count, const Leg* legs, const Span* spans)
{
    NodeContainer nodes(count);
    std::vector<const TrajectoryMobilityModel*> paths;
    for (int index = 0; index < count; ++index)
    {
        const StationSetup& setup = setups[index];
        auto path = CreateObject<TrajectoryMobilityModel>(index, clock, std::span(legs, setup.legs),
                                                          std::span(spans, setup.spans));
        nodes.Get(index)->AggregateObject(path);
        Tuning tuning{setup.tx_power, setup.rate, block.threshold, block.reach, block.link_reach, block.link_step, 0};
        stations.push_back({path, nodes.Get(index), tuning, {}});
        paths.push_back(PeekPointer(path));
        legs += setup.legs;
        spans += setup.spans;
    }
    m_grid = std::make_unique<NeighbourGrid>(std::move(paths), clock, block.reach);
    return nodes;
}

void Medium::SwitchOff(int device, double time)
{
    stations[device].path->LeaveForGood(time);
}

void Medium::ChangeCourse(int device, std::span<const Leg> legs)
{
    stations[device].path->ChangeCourse(legs);
    m_grid->Reset(m_reach);
}

void Medium::Retune(int device, double time, const Tuning& tuning)
{
    stations[device].retunings[time] = tuning;
    m_linkReach = std::max(m_linkReach, tuning.link_reach);
    m_linkStep = std::min(m_linkStep, tuning.link_step);
}

bool Medium::ExtendReach(const Tuning& tuning)
{
    if (tuning.reach <= m_reach)
    {
        return false;
    }
    m_reach = tuning.reach;
    m_grid->Reset(m_reach);
    return true;
}

const Tuning& Medium::TuningOf(int station) const
{
    const Station& own = stations[station];
    if (own.retunings.empty())
    {
        return own.tuning;
    }
    auto later = own.retunings.upper_bound(clock.Now());
    return later == own.retunings.begin() ? own.tuning : std::prev(later)->second;
}

double Medium::MeanRxPower(int sender, int receiver, const Tuning& tuning, double floor) const
{
    const Station &from = stations[sender], &to = stations[receiver];
    double sum = 0;
    for (int draw = 0; draw < m_probeDraws; ++draw)
    {
        sum += m_meanLoss->CalcRxPower(tuning.tx_power + m_txGain, from.path, to.path);
    }
    double power = sum / m_probeDraws + m_rxGain;
    bool lacksBuildings = m_buildings && !m_probesWholeChain;
    return lacksBuildings ? m_buildings->RxPower(power, from.path->Position(), to.path->Position(), floor) : power;
}

double Medium::WeakerRxPower(int one, int other) const
{
    // With a random loss model the order is part of the result, and C++ leaves that of arguments open.
    double there = MeanRxPower(one, other);
    return std::min(there, MeanRxPower(other, one));
}

const std::vector<int>& Medium::Near(int station, double until)
{
    return m_grid->Near(station, until);
}

void Medium::ScheduleProbes()
{
    for (int round = block.first_round; round < block.first_round + block.rounds; ++round)
    {
        Simulator::Schedule(clock.ToSimulatorTime(round * block.period), &Medium::ProbeLinks, this, round);
    }
}

void Medium::CollectLinks(int firstRound, int lastRound)
{
    auto later = std::ranges::upper_bound(m_links, lastRound, {}, &Link::round);
    m_collectedLinks.assign(m_links.begin(), later);
    m_links.erase(m_links.begin(), later);
    links = m_collectedLinks;
    m_linkChanges.clear();
    for (int round = firstRound; block.link_step > 0 && !m_probesWholeChain && round <= lastRound; ++round)
    {
        TraceLinks(round);
    }
    linkChanges = m_linkChanges;
}

void Medium::AddAbsenceLoss()
{
    loss = CreateObject<AbsenceLossModel>(loss);
}

std::vector<Ptr<PropagationLossModel>> Medium::GetChain() const
{
    std::vector<Ptr<PropagationLossModel>> chain;
    for (auto model = loss; model; model = model->GetNext())
    {
        chain.push_back(model);
    }
    return chain;
}

void Medium::ProbeWholeChain(int draws)
{
    m_meanLoss = loss;
    m_probesWholeChain = true;
    m_probeDraws = draws;
}

void Medium::ProbeLinks(int round)
{
    double end = round * block.period;
    auto isPresentDevice = [&](int index) {
        return index < block.devices && stations[index].path->IsPresent(end, end);
    };
    for (int sender = 0; sender < block.devices; ++sender)
    {
        if (!isPresentDevice(sender))
        {
            continue;
        }
        const Tuning& tuning = TuningOf(sender);
        for (int receiver : Near(sender, clock.Now()))
        {
            if (receiver == sender || !isPresentDevice(receiver))
            {
                continue;
            }
            if (double power = MeanRxPower(sender, receiver, tuning, tuning.threshold); power >= tuning.threshold)
            {
                m_links.push_back({round, sender, receiver, power});
            }
        }
    }
}

} // namespace hyperprism
