// Work that has yet to run, and what it waits for: the device's queue, or a captured graph.
#pragma once

#include <map>
#include <set>

#include "driver.h"

namespace emulator {

// Nodes are numbered in order of submission. One that a DAG does not hold has already run.
using Nodes = std::set<uint64_t>;

class Dag {
public:
    // Returns the new node.
    Nodes add(Work work, Nodes after) {
        static uint64_t next = 0;
        nodes[next] = {std::move(work), std::move(after)};
        return {next++};
    }

    void join(uint64_t before, uint64_t node) {
        require(nodes.count(before) && nodes.count(node));
        nodes[node].after.insert(before);
    }

    Nodes all() const {
        Nodes found;
        for (auto& entry : nodes) found.insert(found.end(), entry.first);
        return found;
    }

    // The targets and everything that they wait for.
    Nodes closure(const Nodes& targets) const {
        Nodes found;
        std::vector<uint64_t> stack(targets.begin(), targets.end());
        while (!stack.empty()) {
            auto node = nodes.find(stack.back());
            stack.pop_back();
            if (node == nodes.end() || !found.insert(node->first).second) continue;
            stack.insert(stack.end(), node->second.after.begin(), node->second.after.end());
        }
        return found;
    }

    // Removes the targets' closure and returns its work in a topological order (Kahn, 1962)
    // that takes the earliest ready node first, or the latest when reversed.
    std::vector<Work> take(const Nodes& targets) {
        Nodes ready;
        std::map<uint64_t, int> waits;
        std::map<uint64_t, std::vector<uint64_t>> followers;
        for (uint64_t node : closure(targets)) {
            for (uint64_t before : nodes[node].after) {
                if (!nodes.count(before)) continue;
                followers[before].push_back(node);
                ++waits[node];
            }
            if (waits[node] == 0) ready.insert(node);
        }
        std::vector<Work> order;
        while (!ready.empty()) {
            uint64_t node = reversed() ? *ready.rbegin() : *ready.begin();
            ready.erase(node);
            order.push_back(std::move(nodes.extract(node).mapped().work));
            for (uint64_t follower : followers[node]) {
                if (--waits[follower] == 0) ready.insert(follower);
            }
        }
        return order;
    }

private:
    struct Node {
        Work work;
        Nodes after;
    };
    std::map<uint64_t, Node> nodes;
};

}  // namespace emulator
