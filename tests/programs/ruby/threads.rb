# frozen_string_literal: true

require_relative "clock"

# Two threads that fight for the GVL, one that sleeps, and one that waits for a pipe.
module Work
  def self.count(limit)
    number = 0
    number += 1 while number < limit
  end

  def self.long = count(rand(600_000))
  def self.short = count(rand(200_000))
  def self.sleeps(seconds) = sleep(seconds)
  def self.reads(pipe) = pipe.read(1)
end

def start(name, &)
  Thread.new do
    Thread.current.name = name
    Clock.repeat_in_wall_time(&)
  end
end

writer = IO.popen(["sh", "-c", "while sleep 0.4; do printf .; done 2>/dev/null"])
threads = ["a name too long for the kernel", "rival"].map do |name|
  start(name) do
    Clock.time("Work.long") { Work.long }
    Clock.time("Work.short") { Work.short }
  end
end
threads << start("sleeper") do
  Clock.time("Work.sleeps") { Work.sleeps(0.15) }
  Clock.add(:other, "asleep", 0.15)
end
threads << start("reader") { Clock.time("Work.reads") { Work.reads(writer) } }
threads.each(&:join)
Process.kill(:TERM, writer.pid)
