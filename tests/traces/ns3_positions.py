"""Prints where ns-3's own Ns2MobilityHelper has each device. Reads a JSON list of [file, devices, times]."""

import json
import sys

from ns3_scenarios.bindings.loader import load

ns = load("mobility", headers=["ns2-mobility-helper.h", "mobility-model.h", "node-container.h", "simulator.h"])


def play(file, devices, times):
    nodes = ns.NodeContainer()
    nodes.Create(devices)
    ns.Ns2MobilityHelper(file).Install()
    models = [nodes.Get(device).GetObject[ns.MobilityModel]() for device in range(devices)]
    places = []
    for time in times:
        ns.Simulator.Stop(ns.Seconds(time - ns.Simulator.Now().GetSeconds()))
        ns.Simulator.Run()
        places.append([[place.x, place.y, place.z] for place in (model.GetPosition() for model in models)])
    ns.Simulator.Destroy()
    return places


print(json.dumps([play(*job) for job in json.load(sys.stdin)]))
