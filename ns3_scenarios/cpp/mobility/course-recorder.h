#pragma once

#include "records.h"

#include "ns3/object-factory.h"

#include <vector>

namespace ns3
{
class MobilityModel;
}

namespace hyperprism
{

/// Records the course changes of ns-3's mobility models, so that no Python runs for each of them.
class CourseRecorder
{
  public:
    /// `sampleSeconds` is the time between looks at models that do not announce every change, or 0 for none.
    CourseRecorder(double sampleSeconds, int64_t maxChanges);

    /// Move one model from each start. The result is false if the changes ran past their limit.
    bool Run(ns3::ObjectFactory& models, const StartPosition* starts, int devices, double seconds);

    Rows<CourseChange> changes;

  private:
    void Sample(int device, ns3::MobilityModel* model);
    void Record(int device, ns3::Ptr<const ns3::MobilityModel> model);

    double m_sampleSeconds;
    size_t m_maxChanges;
    std::vector<CourseChange> m_changes;
};

} // namespace hyperprism
