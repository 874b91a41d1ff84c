# frozen_string_literal: true

# Watches the clock for interruptions, 165 frames deep. For each tenth of a second it writes
# the time lost to them to the file "gaps", in microseconds a second.

SHORTEST_GAP = 2e-6

def lost_in(seconds)
  before = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  deadline = before + seconds
  lost = 0.0
  while before < deadline
    now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    lost += now - before if now - before > SHORTEST_GAP
    before = now
  end
  lost
end

def descend(&)
  return yield if caller_locations.size >= 159

  descend(&)
end

return unless $PROGRAM_NAME == __FILE__

sleep 0.2 # for a profiler to find us
File.write("gaps", descend { Array.new(10) { lost_in(0.1) * 1e7 } }.join("\n"))
