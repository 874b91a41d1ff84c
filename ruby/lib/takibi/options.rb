# frozen_string_literal: true

require_relative "extension"

module Takibi
  # What to record, checked before anything starts.
  class Options
    DEFAULTS = {
      mode: :time, time_mode: :cpu, interval_ms: nil, allocation_interval: 100, threads: :all,
      memory_interval: 512 * 1024, markers: :cheap, out: nil, format: nil
    }.freeze

    MODES = %i[time memory allocations calls].freeze

    attr_reader :out, :format

    def initialize(**given)
      unknown = given.keys - defaults.keys
      raise ArgumentError, "there is no option #{unknown.first.inspect}; #{choices}" if unknown.any?

      @given = DEFAULTS.merge(defaults, given)
      @markers = choose(:markers, :cheap, true, false)
      @out, @format = @given.values_at(:out, :format)
      @native = { wall: choose(:time_mode, :cpu, :wall) == :wall, frequency_hz:, threads:, **modes,
                  allocation_interval: number(:allocation_interval, 1..1e9).round,
                  memory_interval: number(:memory_interval, 0..1e9).round }
      check_out
    end

    def records?(mode) = @native[mode]
    def markers? = @markers && records?(:time)
    def dear_markers? = markers? && @markers == true
    def continuous? = false

    # As the extension takes them.
    def native(descriptor)
      @native.merge(fd: descriptor, target: program_name)
    end

    private

    # A program can put anything in its title, such as its arguments or the job that it is doing.
    def program_name
      !$PROGRAM_NAME.include?("\0") && File.file?($PROGRAM_NAME) ? $PROGRAM_NAME : Process.argv0
    end

    def defaults = DEFAULTS
    def choices = "they are #{defaults.keys.map { |key| "#{key}:" }.join(", ")}"
    def usual_hz = 99

    def choose(key, *values)
      return @given[key] if values.include?(@given[key])

      raise ArgumentError,
            "#{key}: must be #{values.map(&:inspect).join(" or ")}, not #{@given[key].inspect}"
    end

    def modes
      list = Array(@given[:mode])
      return list.to_h { |mode| [mode, true] } if list.any? && (list - MODES).empty?

      raise ArgumentError, "mode: must be #{MODES.map(&:inspect).join(" or ")}, or a list of " \
                           "them, not #{@given[:mode].inspect}"
    end

    def number(key, range)
      return @given[key] if @given[key].is_a?(Numeric) && range.cover?(@given[key])

      raise ArgumentError, "#{key}: must be a number from #{range.begin} to #{range.end.to_i}, " \
                           "not #{@given[key].inspect}"
    end

    def frequency_hz
      @given[:interval_ms] ? (1000.0 / number(:interval_ms, 0.1..1000)).round : usual_hz
    end

    def threads
      return if @given[:threads] == :all

      list = Array(@given[:threads])
      return list.dup.freeze if list.any? && list.all?(Thread)

      raise ArgumentError, "threads: must be :all or a list of threads"
    end

    # A mistake should not cost a whole run.
    def check_out
      raise ArgumentError, "format: needs out:" if format && !out

      @out = Profile.destination(out, format) if out
    end

    # Those of Takibi.continuously.
    class Continuous < Options
      DEFAULTS = {
        **Options::DEFAULTS.slice(:time_mode, :interval_ms),
        markers: false, every: 60, labels: {}, max_age: 7 * 24 * 3600, max_bytes: 2**30
      }.freeze

      def initialize(folder, **given)
        super(**given)
        @native.merge!(
          folder: File.expand_path(folder), every_ns: (number(:every, 1..86_400) * 1e9).round,
          max_age_ns: (number(:max_age, 1..1e9) * 1e9).round,
          max_bytes: number(:max_bytes, 1..1e15).round,
          labels: Hash(@given[:labels]).map { |key, value| "#{key}=#{value}" }
        )
      end

      def continuous? = true

      private

      def defaults = DEFAULTS
      def usual_hz = 19
    end
  end

  private_constant :Options
end
