<symbol name="$name" type="line" alpha="1" clip_to_extent="1">
  <layer class="SimpleLine" enabled="1" pass="$level">
    <Option type="Map">
      <Option type="QString" name="line_color" value="$color"/>
      <Option type="QString" name="line_width" value="$width"/>
      <Option type="QString" name="line_width_unit" value="MM"/>
      <Option type="QString" name="capstyle" value="round"/>
      <Option type="QString" name="joinstyle" value="round"/>
    </Option>
  </layer>
</symbol>
