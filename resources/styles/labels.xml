<labeling type="simple">
  <settings calloutType="simple">
    <!-- The weight is bold in Qt 6. Qt 5 keeps its lowest seven bits, which make its demibold, 63. -->
    <text-style fieldName="'#' || &quot;rank&quot; || coalesce(' · ' || &quot;name&quot;, '')" isExpression="1" fontSize="9" fontSizeUnit="Point" fontWeight="703" textColor="35,38,43,255" textOpacity="1">
      <text-buffer bufferDraw="1" bufferSize="0.8" bufferSizeUnits="MM" bufferColor="255,255,255,255" bufferOpacity="0.9" bufferJoinStyle="128"/>
    </text-style>
    <placement placement="6" dist="4" maximumDistance="14" maximumDistanceUnit="MM" distUnits="MM" offsetType="1" priority="5" predefinedPositionOrder="TR,TL,BR,BL,R,L,TSR,BSR"/>
    <rendering drawLabels="1" obstacle="0" limitNumLabels="0"/>
    <dd_properties>
      <Option type="Map">
        <Option name="name" type="QString" value=""/>
        <Option name="type" type="QString" value="collection"/>
        <Option name="properties" type="Map">
          <Option name="Show" type="Map">
            <Option name="active" type="bool" value="true"/>
            <Option name="type" type="int" value="3"/>
            <Option name="expression" type="QString" value="$labeled_ones AND (&quot;rank&quot; &lt;= 15 OR 1000 * &quot;radius_m&quot; / coalesce(nullif(@map_scale, 0), 1e12) &gt; 5)"/>
          </Option>
          <Option name="LabelDistance" type="Map">
            <Option name="active" type="bool" value="true"/>
            <Option name="type" type="int" value="3"/>
            <Option name="expression" type="QString" value="min(3 + 1000 * &quot;radius_m&quot; / coalesce(nullif(@map_scale, 0), 1e12), 40)"/>
          </Option>
          <Option name="Priority" type="Map">
            <Option name="active" type="bool" value="true"/>
            <Option name="type" type="int" value="3"/>
            <Option name="expression" type="QString" value="max(0, 10 - ln(&quot;rank&quot;))"/>
          </Option>
        </Option>
      </Option>
    </dd_properties>
    <callout type="simple">
      <Option type="Map">
        <Option name="enabled" type="QString" value="1"/>
        <Option name="anchorPoint" type="QString" value="centroid"/>
        <Option name="labelAnchorPoint" type="QString" value="point_on_exterior"/>
      </Option>
    </callout>
  </settings>
</labeling>
