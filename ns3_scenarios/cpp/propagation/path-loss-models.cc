// The path loss models that ns-3 lacks, or has only in a form that remembers earlier frames.
#include "loss-models.h"

namespace hyperprism
{
using namespace ns3;

namespace
{

constexpr double SPEED_OF_LIGHT = 299792458;
/// The formulas do not hold for antennas that nearly touch, where they would give a gain.
constexpr double NEAREST = 1;

/// Straight lines between the points, against the logarithm of the distance. Nearer than the first point the loss is
/// that point's, and beyond the last it goes on with the last slope.
class TableLossModel final : public StatelessLossModel
{
  public:
    explicit TableLossModel(std::span<const LossPoint> points)
        : m_points(points.begin(), points.end())
    {
    }

  private:
    double RxPower(double power, const Path& one, const Path& other) const override
    {
        double place = std::max(std::log10(one.DistanceTo(other)), m_points.front().log_distance);
        auto after =
            std::ranges::upper_bound(m_points.begin(), m_points.end() - 1, place, {}, &LossPoint::log_distance);
        auto before = after - 1;
        double share = (place - before->log_distance) / (after->log_distance - before->log_distance);
        return power - (before->loss + share * (after->loss - before->loss));
    }

    std::vector<LossPoint> m_points;
};

/// A model that depends on the frequency and on the heights of the antennas.
class AntennaLossModel : public StatelessLossModel
{
  public:
    explicit AntennaLossModel(const Propagation& propagation)
        : m_settings(propagation),
          m_logGigahertz(std::log10(propagation.frequency / 1e9))
    {
    }

  protected:
    /// The ground is at z = 0, and the formulas need an antenna to be above it.
    double Height(const Path& path, double lowest = 0.6) const
    {
        return std::max(path.Position().z + m_settings.antenna_height, std::min(lowest, m_settings.antenna_height));
    }

    Propagation m_settings;
    double m_logGigahertz;
};

/// WINNER+ B1 with line of sight, as it is used between vehicles.
class WinnerB1LossModel final : public AntennaLossModel
{
  public:
    using AntennaLossModel::AntennaLossModel;

  private:
    double RxPower(double power, const Path& one, const Path& other) const override
    {
        double clutter = m_settings.clutter_height;
        double heights = (Height(one, clutter + 0.1) - clutter) * (Height(other, clutter + 0.1) - clutter);
        if (heights != m_heights)
        {
            m_logHeights = std::log10(m_heights = heights);
        }
        double distance = std::max(3.0, one.DistanceTo(other)), decades = std::log10(distance);
        double loss = distance < 4 * heights * m_settings.frequency / SPEED_OF_LIGHT
                          ? 22.7 * decades + 27 + 20 * m_logGigahertz
                          : 40 * decades + 7.56 - 17.3 * m_logHeights + 2.7 * m_logGigahertz;
        return power - std::max(loss, 20 * decades + 46.4 + 20 * (m_logGigahertz - std::log10(5.0)));
    }

    mutable double m_heights = NAN, m_logHeights = NAN; // most pairs have the same as the last
};

/// The direct ray and the one that the road reflects, added with their phases (Sommer, Joerer and Dressler, 2012).
class TwoRayInterferenceLossModel final : public AntennaLossModel
{
  public:
    using AntennaLossModel::AntennaLossModel;

  private:
    double RxPower(double power, const Path& one, const Path& other) const override
    {
        constexpr double PERMITTIVITY = 1.02;
        double x = one.Position().x - other.Position().x, y = one.Position().y - other.Position().y;
        double rise = Height(one) - Height(other), drop = Height(one) + Height(other), ground = x * x + y * y;
        double direct = std::sqrt(ground + rise * rise), reflected = std::sqrt(ground + drop * drop);
        double sine = drop / reflected, root = std::sqrt(PERMITTIVITY - ground / (reflected * reflected));
        double reflection = (sine - root) / (sine + root);
        double waveNumber = 2 * M_PI * m_settings.frequency / SPEED_OF_LIGHT;
        double gain = 1 + reflection * (reflection + 2 * std::cos(waveNumber * (reflected - direct)));
        double spreading = 2 * waveNumber * std::max(NEAREST, direct);
        return power + 10 * std::log10(gain / (spreading * spreading));
    }
};

/// 3GPP TR 37.885, clause 6.2. A link is in line of sight (LOS), behind a vehicle (NLOSv) or behind a building (NLOS).
/// Each pair draws once how likely it is to be blocked, so it keeps its state for as long as it keeps its distance.
/// Its blockage and its shadowing change smoothly as its ends move.
class ThreeGppV2vLossModel final : public AntennaLossModel
{
  public:
    ThreeGppV2vLossModel(const Propagation& propagation, const Buildings* buildings)
        : AntennaLossModel(propagation),
          m_buildings(buildings),
          m_urban(propagation.model == V2V_URBAN)
    {
    }

  private:
    double RxPower(double power, const Path& one, const Path& other) const override
    {
        // The metres over which shadowing decorrelates are those of TR 36.885 on a highway, and ns-3's in a town.
        double moved = one.Odometer() + other.Odometer();
        SmoothNormal inSight(moved / (m_urban ? 10 : 25)), blocked(moved / (m_urban ? 13 : 25));
        uint64_t shadowing = PairKey(m_settings.model_seed, one, other);
        uint64_t state = MixBits(shadowing), blockage = MixBits(state);
        double distance = std::max(NEAREST, one.DistanceTo(other)), decades = std::log10(distance);
        if (m_buildings && m_buildings->Blocks(one.Position(), other.Position()))
        {
            return power - (36.85 + 30 * decades + 18.9 * m_logGigahertz) + 4 * blocked(shadowing);
        }
        double loss =
            m_urban ? 38.77 + 16.7 * decades + 18.2 * m_logGigahertz : 32.4 + 20 * decades + 20 * m_logGigahertz;
        constexpr double CAR_HEIGHT = 1.6;
        int lowAntennas = (Height(one) < CAR_HEIGHT) + (Height(other) < CAR_HEIGHT);
        bool aboveCars = std::min(Height(one), Height(other)) > CAR_HEIGHT;
        if (!aboveCars && HashToUniform(state) > LosProbability(distance))
        {
            double mean = (lowAntennas == 2 ? 9 : 5) + std::max(0.0, 15 * decades - 41);
            loss += std::max(0.0, mean + (lowAntennas == 2 ? 4.5 : 4) * blocked(blockage));
            return power - loss + 3 * blocked(shadowing);
        }
        return power - loss + 3 * inSight(shadowing);
    }

    double LosProbability(double distance) const
    {
        if (m_urban)
        {
            return 1.05 * std::exp(-0.0114 * distance);
        }
        return distance <= 475 ? (2.1013e-6 * distance - 0.002) * distance + 1.0193 : 0.54 - 0.001 * (distance - 475);
    }

    const Buildings* m_buildings;
    bool m_urban;
};

} // namespace

Ptr<PropagationLossModel> NewPathLossModel(const Propagation& propagation,
                                           std::span<const LossPoint> points,
                                           const Buildings* buildings)
{
    switch (propagation.model)
    {
    case TABLE:
        return CreateObject<TableLossModel>(points);
    case WINNER_B1:
        return CreateObject<WinnerB1LossModel>(propagation);
    case TWO_RAY_INTERFERENCE:
        return CreateObject<TwoRayInterferenceLossModel>(propagation);
    default:
        return CreateObject<ThreeGppV2vLossModel>(propagation, buildings);
    }
}

} // namespace hyperprism
