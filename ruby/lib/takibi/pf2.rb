# frozen_string_literal: true

require_relative "../takibi"

# Pf2's interface, so that a script written for it runs on takibi.
module Pf2
  Error = Takibi::Error
  FORMATS = { firefox: :firefox, pprof: :pprof, pf2prof: :marshal }.freeze
  private_constant :FORMATS

  # That of Pf2 whose interface this is.
  VERSION = "0.14.0"

  # A profile that is yet to be started.
  class Session
    attr_reader :configuration

    # Pf2 chooses between two timers, and takibi has one.
    def initialize(interval_ms: 9, time_mode: :cpu, threads: :all, **_scheduler)
      @configuration = { interval_ms:, time_mode: time_mode.to_sym }
      @threads = threads
    end

    def start = Takibi.start(**configuration, threads: @threads)
    def stop = Takibi.stop
  end

  # Each takes what `stop` returned.
  module Reporter
    # JSON for profiler.firefox.com.
    class FirefoxProfilerSer2
      def initialize(profile) = @profile = profile
      def emit = @profile.render(:firefox).force_encoding("UTF-8")
    end

    # A gzipped pprof profile.
    class Pprof
      def initialize(profile) = @profile = profile
      def emit = @profile.render(:pprof)
    end

    # Prints the source of each Ruby method that was sampled, with what its lines cost.
    class Annotate
      # A profile has whole paths, so it needs no folder to find its source in.
      def initialize(profile, _source_directory = nil) = @profile = profile

      def annotate
        methods = @profile.functions.select { |function| function.kind == "ruby" }
        methods.map(&:name).uniq.each { |name| puts @profile.annotate(name) }
        nil
      end
    end
  end

  def self.start(...) = Session.new(...).start
  def self.stop = Takibi.stop

  def self.profile(out: nil, format: :firefox, **options)
    raise ArgumentError, "Pf2.profile needs a block" unless block_given?
    raise ArgumentError, "format: must be one of #{FORMATS.keys}" unless FORMATS.key?(format)

    start(**options)
    begin
      yield
    ensure
      profile = stop
    end
    write(profile, out, FORMATS[format]) if out
    profile
  end

  def self.write(profile, out, format)
    return profile.write(out, format:) unless format == :marshal

    out = Takibi::Profile.destination(out, :tkb)
    out.is_a?(String) ? File.binwrite(out, Marshal.dump(profile)) : out.write(Marshal.dump(profile))
  end
  private_class_method :write
end

# The script's own `require "pf2"` and the like then have nothing to do.
$LOADED_FEATURES.push("pf2.rb", "pf2/version.rb", "pf2/reporter.rb",
                      *%w[annotate firefox_profiler_ser2 pprof].map { "pf2/reporter/#{_1}.rb" })
