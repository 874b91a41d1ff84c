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

  def self.until_deadline(seconds)
    deadline = Clock.wall + seconds
    yield while Clock.wall < deadline
  end

  def self.ractors
    Warning[:experimental] = false
    seconds = Float(ARGV.first)
    [
      Ractor.new(seconds) { |limit| Ways.until_deadline(limit) { Ways.in_first } },
      Ractor.new(seconds) { |limit| Ways.until_deadline(limit) { Ways.in_second } }
    ].each { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
  end

  def self.forks
    fork { Clock.repeat { in_first } }
    Thread.new { fork { Clock.repeat { in_second } } }.join
    Process.waitall
  end

  def self.threads
    named = lambda do |name, &work|
      Thread.new do
        Thread.current.name = name
        Clock.repeat(&work)
      end
    end
    [named.call("worker") { in_first }, *Array.new(3) do
                                          named.call("napper") do
                                            naps
                                          end
                                        end].each(&:join)
  end
end

Ways.public_send(ARGV.last)
