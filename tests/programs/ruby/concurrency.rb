# frozen_string_literal: true

require_relative "clock"

# Each way of doing several things at once. The second argument picks one.
module Ways
  def self.spin(number = 20_000)
    number -= 1 while number.positive?
  end

  def self.in_first = spin(60_000)
  def self.in_second = spin
  def self.naps = sleep(0.05)

  def self.fibers
    first = Fiber.new { loop { Fiber.yield(in_first) } }
    second = Enumerator.new { |values| loop { values << in_second } }
    Clock.repeat { first.resume || second.next }
  end

  def self.ractors
    Warning[:experimental] = false
    seconds = Float(ARGV.first)
    [
      Ractor.new(seconds) { |limit| Clock.repeat_in_wall_time(limit) { Ways.in_first } },
      Ractor.new(seconds) { |limit| Clock.repeat_in_wall_time(limit) { Ways.in_second } }
    ].each { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
  end

  def self.forks
    fork { Clock.repeat { in_first } }
    Thread.new { fork { Clock.repeat { in_second } } }.join
    Process.waitall
  end

  def self.start(name, &)
    Thread.new do
      Thread.current.name = name
      Clock.repeat_in_wall_time(&)
    end
  end

  # Each is first seen waiting for the GVL, before Ruby knows where its stack is.
  def self.newcomers
    threads = Array.new(40) { Thread.new { spin || sleep(Float(ARGV.first)) } }
    Clock.repeat(0.02) { spin }
    threads.each(&:join)
  end

  def self.threads
    [start("worker") { in_first }, *Array.new(3) { start("napper") { naps } }].each(&:join)
  end
end

Ways.public_send(ARGV.last)
