# frozen_string_literal: true

require_relative "../takibi"

# Pf2's interface, so that a script written for it runs on takibi.
module Pf2
  Error = Takibi::Error
  FORMATS = { firefox: :firefox, pprof: :pprof, pf2prof: :marshal }.freeze
  private_constant :FORMATS

  # Pf2 chooses between two timers, and takibi has one.
  def self.start(interval_ms: 9, time_mode: :cpu, threads: :all, **_scheduler)
    Takibi.start(interval_ms:, time_mode: time_mode.to_sym, threads:)
  end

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

# The script's own `require "pf2"` then has nothing to do.
$LOADED_FEATURES << "pf2.rb"
