# frozen_string_literal: true

# locks.rb SECONDS KIND: threads that wait for a mutex, a monitor or the GVL, or for each other.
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
  def self.turns = Array.new(2) { repeat { 20_000.times { _1 * 2 } && Thread.pass } }.each(&:join)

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
