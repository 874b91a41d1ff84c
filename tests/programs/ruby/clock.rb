# frozen_string_literal: true

# Lets a program time its own methods, by both clocks.
module Clock
  @totals = Hash.new { |totals, kind| totals[kind] = Hash.new(0.0) }

  def self.wall = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  def self.cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
  def self.add(kind, name, seconds) = @totals[kind][name] += seconds

  # Wall time is read closest to the work: a thread can lose the GVL for 200 ms at any call.
  def self.time(name)
    cpu_before = cpu
    wall_before = wall
    yield
    wall_after = wall
    add(:cpu, name, cpu - cpu_before)
    add(:wall, name, wall_after - wall_before)
  end

  # For this much of the thread's CPU time, so that a busy machine gives as many samples.
  def self.repeat(seconds = Float(ARGV.first))
    deadline = cpu + seconds
    yield while cpu < deadline
  end

  # For threads that wait, or that may move between the kernel's.
  def self.repeat_in_wall_time(seconds = Float(ARGV.first))
    deadline = wall + seconds
    yield while wall < deadline
  end

  # As JSON.
  def self.report
    object = ->(hash) { "{#{hash.map { |key, value| "\"#{key}\": #{value}" }.join(", ")}}" }
    puts object.call(@totals.transform_values(&object)) unless @totals.empty?
  end
end

at_exit { Clock.report }
