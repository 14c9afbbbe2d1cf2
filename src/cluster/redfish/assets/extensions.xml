<?xml version="1.0" encoding="UTF-8"?>
<edmx:Edmx xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx" Version="4.0">
<edmx:Reference Uri="http://docs.oasis-open.org/odata/odata/v4.0/errata03/csd01/complete/vocabularies/Org.OData.Core.V1.xml">
  <edmx:Include Namespace="Org.OData.Core.V1" Alias="OData"/>
</edmx:Reference>
<edmx:Reference Uri="http://redfish.dmtf.org/schemas/v1/Resource_v1.xml">
  <edmx:Include Namespace="Resource"/>
</edmx:Reference>
<edmx:DataServices>
  <Schema xmlns="http://docs.oasis-open.org/odata/ns/edm" Namespace="PerdureExtensions"/>
  <Schema xmlns="http://docs.oasis-open.org/odata/ns/edm" Namespace="PerdureExtensions.v1_0_0">
    <ComplexType Name="Extension" BaseType="Resource.OemObject">
      <Annotation Term="OData.AdditionalProperties" Bool="true"/>
      <Annotation Term="OData.Description" String="What Perdure adds to a resource. Its manual lists the properties."/>
    </ComplexType>
  </Schema>
</edmx:DataServices>
</edmx:Edmx>
