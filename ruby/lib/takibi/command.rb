# frozen_string_literal: true

require "optparse"
require_relative "launcher"
require_relative "server"

module Takibi
  # takibi-rb, for where only the gem is installed.
  class Command
    USAGE = <<~TEXT
      Usage: takibi-rb report|annotate|serve [OPTIONS] FILE...
             takibi-rb report|annotate|serve [OPTIONS] -- ruby x.rb

        report      list the hottest functions, or convert with -o
        annotate    print the hottest methods' source, with what each line costs
        serve       serve the viewer, until Ctrl-C

    TEXT
    VERBS = %w[report annotate serve].freeze
    ANNOTATED = 5

    # Returns the exit status: the command's own, 1 for a failure, or 2 for bad usage.
    def self.run(words)
      new(words).run
    rescue OptionParser::ParseError, ArgumentError => e
      warn "takibi-rb: #{e.message}\nSee 'takibi-rb --help'."
      2
    rescue Error, SystemCallError => e
      warn "takibi-rb: #{e.message}"
      1
    end

    def initialize(words)
      @options = { frames: :default, limit: 20, port: 0 }
      @outputs = []
      own = words.take_while { |word| word != "--" }
      @command = words.drop(own.size + 1)
      @verb, *@files = parser.parse(own, into: @options)
      raise ArgumentError, "give one of: #{VERBS.join(", ")}" unless VERBS.include?(@verb)
      raise ArgumentError, "give files, or a command after --" if @files.empty? == @command.empty?

      @outputs.each { |path| Profile.destination(path, @options[:format]) unless path == "-" }
    end

    def run
      profile, status = @command.empty? ? [@files.map { |path| read(path) }.reduce(:+), 0] : launch
      raise Error, "the command ran no Ruby #{RUBY_VERSION}" unless profile

      send(@verb, profile)
      status
    end

    private

    def parser
      OptionParser.new(USAGE) do |it|
        it.version = VERSION
        it.on("-o", "--output FILE", "write it, by its extension") { |path| @outputs << path }
        it.on("--format NAME", "html, svg, firefox, speedscope, pprof, jfr, folded or tkb")
        it.on("--frames WHICH", %i[default all native managed], "default, all, native or managed")
        it.on("-n", "--limit N", Integer, "list N functions (default: 20)")
        it.on("--function NAME", "the one to annotate")
        it.on("--port PORT", Integer, "to serve on (default: any that is free)")
        it.on("--event NAME", "the mode to show, of a profile that has several")
        it.on("--mode MODES", Array, "time,memory,allocations,calls") { |all| all.map(&:to_sym) }
        it.on("--time-mode CLOCK", %i[cpu wall], "cpu or wall")
        it.on("--interval-ms MS", Float, "between samples")
      end
    end

    def frames = @options[:frames]
    def event = @options[:event]

    def read(path)
      Profile.read(path)
    rescue Error => e
      raise Error, "#{path}: #{e.message}"
    end

    def launch
      given = @options.slice(:mode, :"time-mode", :"interval-ms")
      Launcher.run(@command, **given.transform_keys { |key| key.to_s.tr("-", "_").to_sym })
    end

    def report(profile)
      @outputs.each { |path| write(profile, path) }
      puts profile.to_s(limit: @options[:limit], frames:, event:) if @outputs.empty?
      profile.warnings(event:).each { |text| warn "takibi-rb: #{text}" }
    end

    def write(profile, path)
      out, format = path == "-" ? [$stdout, :folded] : [path, nil]
      profile.write(out, format: @options[:format] || format, frames:, event:) do |count|
        warn "takibi-rb: source files that #{path} embeds: #{count}" if count.positive?
      end
    end

    # Time in C goes to the line that called it.
    def annotate(profile)
      names = @options[:function] ? [@options[:function]] : hottest(profile)
      raise Error, "no sample is in a method that has source" if names.empty?

      names.each { |name| puts profile.annotate(name, frames: :managed, event:) }
    end

    def hottest(profile)
      functions = profile.functions(frames: :managed, event:)
      sourced = functions.select { |it| it.binary.end_with?(".rb") }
      sourced.sort_by { |it| [-it.self, -it.total] }.first(ANNOTATED).map(&:name)
    end

    def serve(profile)
      server = Server.new(profile, port: @options[:port], frames:, event:)
      puts "Viewer            #{server.url}", "Firefox Profiler  #{server.firefox_url}"
      $stdout.flush
      server.run
    rescue SignalException
      nil
    end
  end
end
