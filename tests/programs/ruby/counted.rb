# frozen_string_literal: true

require "takibi"

# Programs that count their own calls and allocations into takibi.tkb. The argument picks one.
module Counted
  EXACT = { mode: %i[allocations calls], allocation_interval: 1, out: "takibi.tkb" }.freeze

  class Thing; end

  class << self
    def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    def make = Thing.new
    def make_many(count) = count.times { make }

    # Both rounds have the same stack. It prints a time that lies between them.
    def before_and_after
      began = now
      Takibi.profile(**EXACT) do
        [300, 700].each do |count|
          make_many(count)
          puts now - began if count == 300
          sleep(now - began + 0.1) if count == 300
        end
      end
    end

    def labels_and_threads
      Takibi.profile(**EXACT) do
        [3, 5].each { |count| Takibi.label(count:) { make_many(count) } }
        Thread.new do
          Thread.current.name = "a name too long for the kernel"
          make_many(7)
        end.join
      end
    end

    def forks
      Takibi.profile(**EXACT) do
        make_many(100)
        Process.wait(fork { make_many(20) && Process.wait(fork { make_many(3) }) })
      end
    end

    def beside_time
      GC.auto_compact = true
      Takibi.profile(**EXACT, mode: %i[time allocations calls], time_mode: :wall, interval_ms: 1) do
        threads = Array.new(4) { Thread.new { 50.times { make_many(100) && sleep(0.001) } } }
        3.times { Class.new { def work = Counted.make }.new.work && GC.compact }
        threads.each(&:join)
      end
    end

    def beside_ractors
      Warning[:experimental] = false
      Takibi.profile(**EXACT) do
        others = Array.new(2) { Ractor.new { Counted.make_many(20_000) } }
        make_many(20_000)
        others.each { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
      end
    end

    def left(depth) = depth.zero? ? make : left(depth - 1) && right(depth - 1)
    def right(depth) = depth.zero? ? make : left(depth - 1) && right(depth - 1)

    # Every call has a stack of its own, which makes more events than the recorder's queue holds.
    def many_stacks = Takibi.profile(mode: :calls, out: "takibi.tkb") { left(16) }
  end
end

Counted.public_send(ARGV.first)
