# frozen_string_literal: true

require "takibi"

# Programs that profile themselves into takibi.tkb. The argument picks one.
module Inside
  HIGHEST = { time_mode: :wall, interval_ms: 0.1, out: "takibi.tkb" }.freeze

  class << self
    def cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

    def spin(seconds)
      deadline = cpu + seconds
      Array.new(500) { +"garbage" } while cpu < deadline
    end

    def first = spin(0.3)
    def second = spin(0.3)
    def third = spin(0.9)

    def compaction
      GC.auto_compact = true
      Takibi.profile(**HIGHEST) do
        threads = Array.new(2) { Thread.new { 30.times { spin(0.01) || sleep(0.001) } } }
        30.times { Class.new { def work = Inside.spin(0.01) }.new.work || GC.compact }
        threads.each(&:join)
      end
    end

    def reads = File.read("/proc/thread-self/io")[/syscr: (\d+)/, 1].to_i

    # Prints the reads that this thread makes for a second of samples of the same code.
    def steady
      Takibi.profile(interval_ms: 4, out: "takibi.tkb") do
        GC.start # Every read is checked while a collection is still marking.
        before = reads
        deadline = cpu + 1
        proc { 10_000.times { nil } while cpu < deadline }.call
        puts reads - before
      end
    end

    def gc_stress
      Takibi.profile(**HIGHEST) do
        GC.stress = true
        20.times { |number| Takibi.label(round: number) { Takibi.mark("round") { [number].dup } } }
      ensure
        GC.stress = false
      end
    end

    # Ruby 4.0 itself can crash as it tears M:N threads down.
    def threads
      Takibi.profile(**HIGHEST) do
        1000.times { Array.new(10) { Thread.new { spin(0.0001) || Thread.pass } }.each(&:join) }
      end
      exit!(0)
    end

    def children
      Takibi.profile(**HIGHEST) do
        20.times { system("true", exception: true) && spin(0.005) }
        10.times { raise "failed" unless Process.wait2(fork { exec("true") }).last.success? }
      end
    end

    def execs
      Takibi.start(**HIGHEST)
      Thread.new { loop { first } }
      first
      exec("sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; exit 7")
    end

    def never_stops
      Takibi.start(**HIGHEST)
      Thread.new { loop { second } }
      at_exit { first }
      exit 5
    end

    def interruptions
      Takibi.profile(**HIGHEST) { puts Burner.interruptions }
    end

    def freed_signal_stack
      Takibi.profile(**HIGHEST) { Burner.without_signal_stack(500_000_000) }
    end

    def overflow
      [false, true, true].each do |is_slow|
        Burner.overflow(is_slow)
      rescue SystemStackError
        puts "survived"
      end
    end

    def overflows
      Takibi.profile(interval_ms: 1, out: "takibi.tkb") do
        overflow
        Thread.new { overflow }.join
        Fiber.new { overflow }.resume
      end
    end

    def crashes
      Process.setrlimit(:CORE, 0)
      Takibi.profile(**HIGHEST) { Burner.read_at(Integer(ARGV.last)) }
    end

    def goroutines
      require "gopher"
      Takibi.profile(**HIGHEST) { first }
    end

    def restarts
      sizes = Array.new(5) do
        200.times { Takibi.profile(time_mode: :wall, interval_ms: 0.1) { spin(0.001) } }
        GC.start
        [File.read("/proc/self/status")[/RssAnon:\s*(\d+)/, 1], Dir.children("/proc/self/fd").size]
      end
      puts sizes.values_at(0, -1).join(" ")
    end

    # The last child is killed, and so leaves only what it had written by then.
    def forks
      Takibi.profile(interval_ms: 4, out: "takibi.tkb") do
        fork { first || Process.wait(fork { second }) }
        fork { third || Process.kill(:KILL, Process.pid) }
        Process.waitall
      end
    end

    def exits_at_once
      Takibi.start(interval_ms: 4, out: "takibi.tkb")
      Process.wait(fork { first || Process.exit!(0) })
      Process.wait(fork { second || Kernel.exit!(0) })
      exit!(6)
    end

    # Goes on when its input ends.
    def forks_and_waits
      Takibi.profile(interval_ms: 4, out: "takibi.tkb") do
        Process.wait(fork { spin(0.05) })
        warn "forked"
        $stdin.read
        first
      end
    end

    def ractors
      Warning[:experimental] = false
      Takibi.profile(interval_ms: 4, out: "takibi.tkb") do
        [Ractor.new { Takibi.label(part: "first") { Inside.first } }, Ractor.new { Inside.second }]
          .each { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
      end
    end

    def beside_a_ractor
      Warning[:experimental] = false
      Ractor.new { sleep }
      Takibi.profile(time_mode: :wall, interval_ms: 4, out: "takibi.html") do
        [Thread.new { first }, Thread.new { second }].each(&:join)
      end
      exit!(0)
    end

    def hooks = TracePoint.stat.values.sum(&:first)

    # The start fails at its last step, when its sources are going.
    def failed_start
      Takibi.profile { nil }
      before = hooks
      %i[time calls].each do |mode|
        Thread.current.thread_variable_set(:takibi_labels, { "key" => 1 })
        Takibi.start(mode:)
        abort "it started"
      rescue TypeError
        Thread.current.thread_variable_set(:takibi_labels, nil)
        abort "it runs on" if Takibi.running? || hooks > before
        Takibi.profile(interval_ms: 4, out: "takibi.tkb") { first }
      end
    end

    def timed(times, name)
      before = cpu
      yield
      times[name] += cpu - before
    end

    def count_until(deadline) = (2000.times { nil } while cpu < deadline)
    def in_short_thread(seconds) = count_until(cpu + seconds)
    def in_long_thread(seconds) = count_until(cpu + seconds)

    def short_threads
      seconds = Float(ARGV.last) / 1000
      shares do |times|
        Thread.new { timed(times, "Inside.in_short_thread") { in_short_thread(seconds) } }.join
        timed(times, "Inside.in_long_thread") { in_long_thread(seconds) }
      end
    end

    def first_half(clock, deadline) = (nil while Process.clock_gettime(clock) < deadline)
    def second_half(clock, deadline) = (nil while Process.clock_gettime(clock) < deadline)

    def in_step
      clock = Process.const_get(ARGV[1])
      half = 0.5 / Float(ARGV[2])
      deadline = Process.clock_gettime(clock)
      shares do |times|
        timed(times, "Inside.first_half") { first_half(clock, deadline += half) }
        timed(times, "Inside.second_half") { second_half(clock, deadline += half) }
      end
    end

    # Repeats the block, and prints the CPU times that it has noted.
    def shares
      times = Hash.new(0)
      Takibi.profile(interval_ms: 4, out: "takibi.tkb") do
        yield times while times.values.sum < 2
      end
      puts "{#{times.map { |name, seconds| "#{name.inspect}: #{seconds}" }.join(", ")}}"
    end

    def labels
      Takibi.label(outer: "before") do
        Takibi.profile(time_mode: :wall, interval_ms: 4, out: "takibi.tkb") do
          other = Thread.new { Takibi.label(part: "second") { second || sleep(0.2) } }
          Takibi.label(part: "none") { Takibi.label(part: "first") { first } || spin(0.1) }
          other.join
        end
      end
    end

    # After each collection all code is new to the sampler, which then asks for an early poll.
    def changing_labels
      Takibi.profile(interval_ms: 4, out: "takibi.tkb") do
        20.times do
          10.times { Takibi.label(part: "first") { briefly(cpu + 0.008) } }
          GC.start(full_mark: false)
        end
      end
    end

    def briefly(deadline) = (1000.times { nil } while cpu < deadline)

    def long_call
      Takibi.profile(interval_ms: 4, out: "takibi.tkb") do
        before = cpu
        Burner.with_gvl(4_000_000_000)
        puts cpu - before
      end
    end

    def sleeps
      Takibi.profile(time_mode: :wall, interval_ms: 4, out: "takibi.tkb") do
        sleeper = Thread.new { sleep 0.3 }
        first
        # Ruby 3.1 has no hook for a thread that resumes. The test has changed RUBY_VERSION.
        sleeper.join unless Thread.respond_to?(:each_caller_location)
        sleep 0.3
        sleeper.join
      end
    end

    def daemon
      Takibi.start(interval_ms: 4, out: "takibi.tkb")
      Process.daemon(true, true)
      first
    end

    def continuous
      Takibi.continuously("folder", every: 1, interval_ms: 4, labels: { service: "shop" })
      Takibi.label(job: "long") { 2.times { third } }
      Process.wait(fork { second })
    end
  end
end

Inside.public_send(ARGV.first)
