# frozen_string_literal: true

require_relative "helper"

class CountingTest < TakibiTest
  # Methods of each kind.
  class Subject
    def fibonacci(number) = number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2)
    def self.fails = Integer("x", exception: true)
    def strings = Array.new(3000) { +"text" }
    def objects = Array.new(1000) { Object.new }
    define_method(:by_block) { [3, 1].rotate }
  end

  def calls(profile, name) = profile[name].self

  def test_call_counts_are_exact
    subject = Subject.new
    profile = Takibi.profile(mode: :calls) do
      subject.fibonacci(15)
      Thread.new { subject.fibonacci(10) }.join
      7.times { assert_raises(ArgumentError) { Subject.fails } }
      Fiber.new { 5.times { subject.by_block } }.resume
    end

    assert_equal 1973 + 177, calls(profile, "CountingTest::Subject#fibonacci")
    assert_equal 7, calls(profile, "CountingTest::Subject.fails")
    assert_equal 5, calls(profile, "Array#rotate")
    assert_equal 1, calls(profile, "Thread#join")
  end

  def test_c_methods_are_not_the_programs_own
    assert_equal "vm", Takibi.profile(mode: :calls) { [1].rotate }["Array#rotate"].origin.to_s
  end

  def test_its_own_calls_are_left_out
    profile = Takibi.profile(mode: :calls, threads: [Thread.current]) { [1].rotate }

    assert_equal ["Array#rotate"], profile.functions.reject { |it| it.self.zero? }.map(&:name)
    assert_match(/exactly 1$/, profile.to_s)
  end

  def test_shares_of_allocations
    subject = Subject.new
    profile = Takibi.profile(mode: :allocations) do
      100.times { subject.strings && subject.objects }
    end
    strings, objects = %w[strings objects].map { |it| total(profile, "#{Subject}##{it}") }

    assert_equal "objects", profile.unit
    assert_share 0.75, strings.fdiv(strings + objects), profile.samples
    assert_in_epsilon 400_000, strings + objects, 0.05
    assert_includes Zlib.gunzip(profile.render(:pprof)), "String"
  end

  def test_several_events_at_once
    subject = Subject.new
    subject.objects
    profile = Takibi.profile(mode: %i[allocations calls time], allocation_interval: 1) do
      5.times { subject.objects }
      Work.first(0.1)
    end
    name = "CountingTest::Subject#objects"

    assert_equal profile.stacks(event: :time), profile.stacks
    assert_operator profile["Work.first"].total, :>, 3
    assert_equal 5, profile[name, event: :calls].self
    assert_in_delta 5005, profile[name, event: :allocations].total, 5
    assert_equal "objects", profile.unit(event: :allocations)
    assert_match(/it has: cpu-clock/, assert_raises(Takibi::Error) { profile.tree(event: :x) }.to_s)
  end

  def test_every_allocation_through_compaction
    subject = Subject.new
    subject.objects
    profile = Takibi.profile(mode: :allocations, allocation_interval: 1) do
      3.times { subject.objects && GC.compact }
    end

    assert_in_delta 3003, total(profile, "CountingTest::Subject#objects"), 3
  end
end
