# frozen_string_literal: true

require_relative "clock"

# What makes names hard to get right. The second argument picks a case.
module Stress
  def self.spin(number)
    number -= 1 while number.positive?
  end

  # Class number N is only ever called from via_(N % 7), so a stale name shows.
  7.times { |way| module_eval("def self.via_#{way} = yield", __FILE__, __LINE__) }

  def self.define(number)
    Object.class_eval(<<~RUBY, __FILE__, __LINE__ + 1)
      class Doomed#{number}
        def outer_#{number} = [1].each { inner_#{number} }
        def inner_#{number} = Stress.spin(30_000)
      end
    RUBY
  end

  def self.use(number)
    object = Object.const_get("Doomed#{number}").new
    public_send("via_#{number % 7}") { object.public_send("outer_#{number}") }
  end

  def self.discard(number) = Object.send(:remove_const, "Doomed#{number}")

  def self.compaction
    number = 0
    Clock.repeat do
      rand(60).times do
        define(number += 1)
        use(number)
        discard(number)
      end
      GC.compact
    end
  end

  # These live long enough to count as old.
  def self.old_age
    last = 0
    Clock.repeat do
      numbers = Array.new(10) { last += 1 }.each { define(_1) }
      3.times { GC.start(full_mark: false) }
      4.times { numbers.each { use(_1) } && GC.start(full_mark: false) }
      numbers.each { discard(_1) }
      GC.start
    end
  end

  def self.short_threads
    10_000.times do |number|
      Thread.new do
        Thread.current.name = "thread #{number % 7}"
        public_send("via_#{number % 7}") { spin(2000) }
      end.join
    end
  end

  def self.descend(depth, &)
    return yield if depth.zero?
    return descend(depth - 1, &) unless (depth % 3).zero?

    [1].each_index { descend(depth - 1, &) }
  end

  # 600 frames of descend, 200 of the C method, and 200 of its block.
  def self.deep = descend(599) { Clock.repeat { spin(20_000) } }

  def self.captures(way)
    kept = [binding, proc { way }]
    kept.last.then { spin(50) }
  end

  def self.closures
    Clock.repeat { 7.times { |way| public_send("via_#{way}") { captures(way) } } }
  end

  def self.busy = Clock.repeat { spin(20_000) }

  def self.quits
    busy
    exit!(7)
  end

  def self.execs
    Clock.repeat { via_0 { spin(20_000) } }
    exec(RbConfig.ruby, __FILE__, ARGV.first, "busy")
  end
end

Stress.public_send(ARGV.last)
