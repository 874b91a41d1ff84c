# frozen_string_literal: true

require_relative "helper"

class ProfileTest < TakibiTest
  def setup
    @profile = Takibi.profile(interval_ms: 4) { Work.first }
  end

  def test_it_can_be_inspected
    assert_includes 30..56, total(@profile, "Work.first")
    assert_operator @profile.duration, :>=, 0.2
    assert_equal %w[app ruby], @profile["Work.first"].to_h.values_at(:origin, :kind)
    assert_equal @profile.samples, @profile.stacks.values.sum
    assert_match(/\A#<Takibi::Profile \d+ samples in [\d.]+ s>\z/, @profile.inspect)
    assert_includes @profile.to_s(limit: 99), "Work.spin"
    assert_match(/^ .*Work.first.*\n.*Work.spin/, @profile.tree)
    assert_match(/%.*2000.times/, @profile.annotate("Work.spin"))
  end

  def test_views
    assert_equal ["ruby"], @profile.functions(frames: :managed).map(&:kind).uniq - ["runtime-state"]
    refute_includes @profile.functions(frames: :native).map(&:name), "Work.first"
    assert_raises(ArgumentError) { @profile.functions(frames: :some) }
  end

  def test_marshal_and_files
    File.binwrite("dumped", Marshal.dump(@profile))
    @profile.write("plain.tkb")

    assert_equal @profile.stacks, Marshal.load(Marshal.dump(@profile)).stacks
    assert_equal @profile.stacks, Takibi::Profile.read("dumped").stacks
    assert_equal 2 * @profile.samples, (@profile + Takibi::Profile.read("plain.tkb")).samples
    assert_raises(Takibi::Error) { Takibi::Profile.read(RbConfig.ruby) }
  end

  def test_every_format
    %w[a.svg a.folded a.json a.speedscope.json a.json.gz a.pb.gz].each do |path|
      @profile.write(path)
      bytes = File.binread(path)
      assert_includes path.end_with?(".gz") ? Zlib.gunzip(bytes) : bytes, "Work.first"
    end
    assert_includes data_of(@profile)["functions"].map { |it| it["name"] }, "Work.first"
    @profile.write(stream = StringIO.new, format: :folded)
    assert_includes stream.string, "Work.first;Work.spin"
  end
end
