#include "course-recorder.h"

#include "ns3/mobility-model.h"
#include "ns3/simulator.h"

namespace hyperprism
{
using namespace ns3;

CourseRecorder::CourseRecorder(double sampleSeconds, int64_t maxChanges)
    : m_sampleSeconds(sampleSeconds),
      m_maxChanges(maxChanges)
{
}

bool CourseRecorder::Run(ObjectFactory& models, const StartPosition* starts, int devices, double seconds)
{
    std::vector<Ptr<MobilityModel>> moving;
    for (int device = 0; device < devices; ++device)
    {
        MobilityModel* model = PeekPointer(moving.emplace_back(models.Create<MobilityModel>()));
        model->AssignStreams(starts[device].stream);
        model->SetPosition({starts[device].x, starts[device].y, 0});
        model->TraceConnectWithoutContext("CourseChange", MakeCallback(&CourseRecorder::Record, this, device));
        Simulator::Schedule(Seconds(0), [=, this] {
            model->Initialize();
            Sample(device, model);
        });
    }
    Simulator::Stop(Seconds(seconds));
    Simulator::Run();
    Simulator::Destroy();
    changes = m_changes;
    return m_changes.size() <= m_maxChanges;
}

void CourseRecorder::Sample(int device, MobilityModel* model)
{
    Record(device, model);
    if (m_sampleSeconds > 0)
    {
        Simulator::Schedule(Seconds(m_sampleSeconds), &CourseRecorder::Sample, this, device, model);
    }
}

void CourseRecorder::Record(int device, Ptr<const MobilityModel> model)
{
    Vector p = model->GetPosition();
    Vector v = model->GetVelocity();
    m_changes.push_back({device, Simulator::Now().GetSeconds(), p.x, p.y, p.z, v.x, v.y, v.z});
    if (m_changes.size() > m_maxChanges)
    {
        Simulator::Stop();
    }
}

} // namespace hyperprism
