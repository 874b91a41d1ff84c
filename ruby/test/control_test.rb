# frozen_string_literal: true

require_relative "helper"

class ControlTest < TakibiTest
  def test_a_nested_start_raises_and_the_first_goes_on
    profile = Takibi.profile do
      error = assert_raises(Takibi::AlreadyRunning) { Takibi.profile { flunk } }
      assert_match(/Takibi.stop/, error.message)
      Work.first
    end

    assert_operator total(profile, "Work.first"), :>, 10
    assert_raises(Takibi::NotRunning) { Takibi.stop }
  end

  def test_bad_options_start_nothing
    [{ time_mode: :real }, { interval_ms: 0 }, { interval_ms: "1" }, { threads: [] }, { hz: 1 },
     { threads: [1] }, { mode: :heap }, { out: "a.doc" }, { out: "none/a.html" }, { format: :svg },
     { out: StringIO.new, format: :doc }, { allocation_interval: 0 }].each do |options|
      assert_raises(ArgumentError, options.inspect) { Takibi.profile(**options) { flunk } }
    end
    assert_raises(ArgumentError) { Takibi.continuously("folder", every: 0) }
    assert_raises(Takibi::Error) { Takibi.continuously(__FILE__) }
  end

  def test_out_is_written_though_the_block_raises
    assert_raises(KeyError) { Takibi.profile(out: "a.folded") { Work.first || {}.fetch(1) } }

    assert_includes File.read("a.folded"), "Work.first"
  end

  def test_a_signal_handler_can_start_and_stop
    profile = nil
    before = trap(:USR1) { Takibi.running? ? profile = Takibi.stop : Takibi.start }
    2.times { Process.kill(:USR1, Process.pid) && Work.first }

    assert_operator total(profile, "Work.first"), :>, 10
  ensure
    trap(:USR1, before)
  end

  def test_only_the_chosen_threads
    gate = Queue.new
    chosen = Thread.new { gate.pop && Work.first }
    profile = Takibi.profile(time_mode: :wall, threads: [chosen]) do
      gate << true
      Work.second
      chosen.join
    end

    assert_operator total(profile, "Work.first"), :>, 10
    assert_nil profile["Work.second"]
  end

  def test_a_sleeping_thread_gets_its_wall_time
    slept = nil
    profile = Takibi.profile(time_mode: :wall, interval_ms: 5) do
      before = Process.clock_gettime(Process::CLOCK_MONOTONIC)
      sleep 1
      slept = Process.clock_gettime(Process::CLOCK_MONOTONIC) - before
    end

    assert_in_epsilon slept * 200, total(profile, "Kernel#sleep"), 0.1
  end

  def test_markers
    profile = Takibi.profile(time_mode: :wall, markers: true) do
      assert_equal(:result, Takibi.mark("span", "its detail") { sleep(0.05) && :result })
      Takibi.mark(:instant)
      GC.start
    end

    assert_equal [1, 1], (%w[span instant].map { |name| markers(profile, name).size })
    assert_includes profile.render(:firefox), "its detail"
    refute_empty markers(profile, "garbage collection")
    assert_empty markers(Takibi.profile(markers: false) { GC.start }, "garbage collection")
  end

  def test_collections_are_marked_unasked_only_where_that_is_cheap
    profile = Takibi.profile { GC.start }

    assert_equal RUBY_VERSION >= "3.3", markers(profile, "garbage collection").any?
  end

  def test_markers_for_the_gvl
    profile = Takibi.profile { Array.new(2) { Thread.new { Work.first(0.3) } }.each(&:join) }

    assert_equal RUBY_VERSION >= "3.2", markers(profile, "waiting for GVL").size >= 2
  end
end
