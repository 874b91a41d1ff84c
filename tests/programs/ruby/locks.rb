# frozen_string_literal: true

# locks.rb SECONDS KIND [CPU...]: threads that wait for a mutex, a monitor, the GVL or each other.
require "monitor"
require "socket"
require_relative "clock"

# The holder spends as long outside the lock as inside it.
module Locks
  def self.holds(lock) = lock.synchronize { sleep 0.002 }
  def self.rests = sleep(0.002)
  def self.waits(lock) = lock.synchronize { nil }
  def self.repeat(&) = Thread.new { Clock.repeat_in_wall_time(&) }

  def self.contend(lock)
    waiters = Array.new(2) { repeat { sleep(0.001) && waits(lock) } }
    [repeat { holds(lock) && rests }, *waiters].each(&:join)
  end

  def self.mutex = contend(Mutex.new)
  def self.monitor = contend(Monitor.new)

  def self.computes = 100_000.times { _1 * 2 }
  def self.wakes_late = sleep(0.001)
  def self.gvl = [repeat { computes }, repeat { wakes_late }].each(&:join)

  # On one CPU, a thread that passes would wait for that, and not for the GVL.
  def self.turns
    threads = ARGV.drop(2).map do |cpu|
      Thread.new do
        system("taskset", "-pc", cpu, Thread.current.native_thread_id.to_s, exception: true)
        Clock.repeat_in_wall_time { 20_000.times { _1 * 2 } && Thread.pass }
      end
    end
    threads.each(&:join)
  end

  def self.ends_first(queue) = sleep(0.003) && queue.push(1)
  def self.ends_second(pipe) = sleep(0.003) && pipe.write("x")
  def self.awaits_first(queue) = queue.pop
  def self.awaits_second(pipe) = pipe.read(1)

  def self.handover
    queue = Queue.new
    reader, writer = UNIXSocket.pair
    Thread.new { loop { ends_first(queue) && ends_second(writer) } }.name = "server"
    repeat { awaits_first(queue) && awaits_second(reader) }.join
  end
end

Locks.public_send(ARGV[1])
